/* The system calls that change mappings, at home.
 *
 * Private anonymous memory is tracked. A private file mapping is constant while it cannot be written, and is
 * copied into tracked memory when it can. Anything else (MAP_SHARED, huge pages, devices) stays the origin's
 * alone: a thread that touches it comes home. */
#ifndef OPENPOP_CLUSTER_MEMORY_H
#define OPENPOP_CLUSTER_MEMORY_H

#include "cluster/thread.h"

long cluster_memory_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);

/* Both replace [start, end) with a tracked copy, inside dsm_space_begin. */

/* Of a private file mapping. See files.h for `view`. */
void cluster_memory_share_copy(uint64_t start, uint64_t end, uint64_t view, int protection);
/* Of the main stack. What lies below `used` is new, and is left untouched. */
void cluster_memory_share_stack(uint64_t start, uint64_t used, uint64_t end, int protection);

#endif
