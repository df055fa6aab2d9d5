/* Allocation for every front. The null handle stands for the current task's default allocator. Any thread. */
#ifndef OPENPOP_ABI_ALLOCATOR_H
#define OPENPOP_ABI_ALLOCATOR_H

#include "runtime/heap/allocator.h"

/* `handle`, or the current task's default allocator if it is the null one. */
uintptr_t abi_allocator_or_default(uintptr_t handle);
void abi_allocator_set_default(uintptr_t handle);

/* As omp_aligned_alloc, omp_aligned_calloc and omp_realloc. */
void *abi_allocate(size_t alignment, size_t size, uintptr_t handle);
void *abi_allocate_zeroed(size_t alignment, size_t count, size_t size, uintptr_t handle);
void *abi_reallocate(void *block, size_t size, uintptr_t handle);
/* Compiled code does not check the result, so a failure ends the process. */
void *abi_allocate_for_clause(size_t alignment, size_t size, uintptr_t handle);

#endif
