/* The system calls that change mappings, at home.
 *
 * Private anonymous memory is tracked. A private file mapping is constant while it cannot be written, and is
 * copied into tracked memory when it can. Anything else (MAP_SHARED, huge pages, devices) stays the origin's
 * alone: a thread that touches it comes home. */
#ifndef OPENPOP_CLUSTER_MEMORY_H
#define OPENPOP_CLUSTER_MEMORY_H

#include "cluster/thread.h"

long cluster_memory_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);

/* Replaces [start, end) with a tracked copy. The first `blank` bytes are new, and are left untouched.
 * Inside dsm_space_begin. */
void cluster_memory_share_copy(uint64_t start, uint64_t end, uint64_t blank, int protection);

#endif
