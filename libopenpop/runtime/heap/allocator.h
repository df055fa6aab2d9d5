/* OpenMP's allocators, on the heap. Handles, memory spaces and traits have omp.h's numbers. Any thread.
 *
 * Every memory space is the calling thread's domain, except managed memory, which needs a device: there each
 * allocation takes the fallback. A handle that is plainly invalid ends the process with a message. */
#ifndef OPENPOP_HEAP_ALLOCATOR_H
#define OPENPOP_HEAP_ALLOCATOR_H

#include "runtime/settings/values.h"

#define HEAP_NULL_ALLOCATOR 0
#define HEAP_DEFAULT_ALLOCATOR 1

/* HEAP_NULL_ALLOCATOR if the space or a trait is not valid. */
uintptr_t heap_allocator_create(uintptr_t space, int64_t count, const struct settings_trait *traits);
/* Does nothing to a predefined allocator or the null one. */
void heap_allocator_destroy(uintptr_t handle);

/* `handle` is not the null allocator. NULL for 0 bytes, or when the fallback says so. */
void *heap_allocator_alloc(uintptr_t handle, size_t alignment, size_t size, bool zeroed);
/* `block` is not NULL and `size` not 0. The null allocator stands for the block's own. On failure the block
 * stays as it was. */
void *heap_allocator_realloc(uintptr_t handle, void *block, size_t size);
/* `block` may be NULL. */
void heap_allocator_free(void *block);

#endif
