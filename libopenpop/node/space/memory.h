/* The system calls that change mappings, at the origin. For any of its threads, on a private stack.
 *
 * Private mappings of anonymous memory and of regular files can be shared. Anything else (MAP_SHARED, huge
 * pages, devices) stays the origin's alone: a thread that touches it migrates home. */
#ifndef OPENPOP_SPACE_MEMORY_H
#define OPENPOP_SPACE_MEMORY_H

#include "node/thread/thread.h"

long space_memory_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
