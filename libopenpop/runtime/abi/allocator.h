/* The default allocator, for every front. Any thread. */
#ifndef OPENPOP_ABI_ALLOCATOR_H
#define OPENPOP_ABI_ALLOCATOR_H

#include "runtime/heap/allocator.h"

/* `handle`, or the current task's default allocator if it is the null one. */
uintptr_t abi_allocator_or_default(uintptr_t handle);

#endif
