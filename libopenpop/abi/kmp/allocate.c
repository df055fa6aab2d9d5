/* The allocate clause and directive, depend objects' memory, and the uses_allocators clause. */
#include "abi/allocator.h"
#include "abi/kmp/entry.h"
#include "base/message.h"

/* That of the widest vector. */
#define LARGEST_NATURAL_ALIGNMENT 64

KMP_ENTRY(void *, __kmpc_aligned_alloc, KMP_THREAD, size_t alignment, size_t size, uintptr_t handle)
{
    void *block = heap_allocator_alloc(abi_allocator_or_default(handle), alignment, size, false);
    if (!block && size)
        base_fatal("out of memory: the allocator of an allocate clause cannot give %zu bytes", size);
    return block;
}

/* Clang does not pass the type's alignment, which divides its size. */
KMP_ENTRY(void *, __kmpc_alloc, KMP_THREAD, size_t size, uintptr_t handle)
{
    return __kmpc_aligned_alloc(thread, (size_t)1 << __builtin_ctzll(size | LARGEST_NATURAL_ALIGNMENT), size,
                                handle);
}

KMP_ENTRY(void, __kmpc_free, KMP_THREAD, void *block, uintptr_t handle KMP_UNUSED)
{
    heap_allocator_free(block);
}

KMP_ENTRY(uintptr_t, __kmpc_init_allocator, KMP_THREAD, uintptr_t space, int32_t count,
          const struct heap_trait traits[])
{
    return heap_allocator_create(space, traits, (size_t)BASE_MAX(count, 0));
}

KMP_ENTRY(void, __kmpc_destroy_allocator, KMP_THREAD, uintptr_t handle)
{
    heap_allocator_destroy(handle);
}
