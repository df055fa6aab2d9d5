/* The system calls that change mappings, at home.
 *
 * Private mappings of anonymous memory and of regular files can be shared. Anything else (MAP_SHARED, huge
 * pages, devices) stays the origin's alone: a thread that touches it comes home. */
#ifndef OPENPOP_CLUSTER_MEMORY_H
#define OPENPOP_CLUSTER_MEMORY_H

#include "cluster/thread.h"

long cluster_memory_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);

#endif
