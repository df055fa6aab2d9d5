/* The memory management routines. Fortran calls those that allocate and free under their C names. */
#include "runtime/abi/allocator.h"
#include "runtime/abi/omp/routine.h"

ABI_ROUTINE(uintptr_t, omp_init_allocator, uintptr_t space, int count, const struct settings_trait *traits)
{
    return heap_allocator_create(space, count, traits);
}

ABI_ROUTINE(uintptr_t, omp_init_allocator_, const uintptr_t *space, const int32_t *count,
            const struct settings_trait *traits)
{
    return heap_allocator_create(*space, *count, traits);
}

ABI_ROUTINE(uintptr_t, omp_init_allocator_8_, const uintptr_t *space, const int64_t *count,
            const struct settings_trait *traits)
{
    return heap_allocator_create(*space, *count, traits);
}

ABI_ROUTINE(void, omp_destroy_allocator, uintptr_t handle)
{
    heap_allocator_destroy(handle);
}

ABI_ROUTINE(void, omp_destroy_allocator_, const uintptr_t *handle)
{
    heap_allocator_destroy(*handle);
}

ABI_ROUTINE(void, omp_set_default_allocator, uintptr_t handle)
{
    abi_allocator_set_default(handle);
}

ABI_ROUTINE(void, omp_set_default_allocator_, const uintptr_t *handle)
{
    abi_allocator_set_default(*handle);
}

ABI_GETTER(uintptr_t, omp_get_default_allocator)
{
    return abi_allocator_or_default(HEAP_NULL_ALLOCATOR);
}

ABI_ROUTINE(void *, omp_alloc, size_t size, uintptr_t handle)
{
    return abi_allocate(1, size, handle);
}

ABI_ROUTINE(void *, omp_aligned_alloc, size_t alignment, size_t size, uintptr_t handle)
{
    return abi_allocate(alignment, size, handle);
}

ABI_ROUTINE(void *, omp_calloc, size_t count, size_t size, uintptr_t handle)
{
    return abi_allocate_zeroed(1, count, size, handle);
}

ABI_ROUTINE(void *, omp_aligned_calloc, size_t alignment, size_t count, size_t size, uintptr_t handle)
{
    return abi_allocate_zeroed(alignment, count, size, handle);
}

/* Here and in omp_free, a block knows its own allocator. */
ABI_ROUTINE(void *, omp_realloc, void *block, size_t size, uintptr_t handle, uintptr_t old_handle)
{
    (void)old_handle;
    return abi_reallocate(block, size, handle);
}

ABI_ROUTINE(void, omp_free, void *block, uintptr_t handle)
{
    (void)handle;
    heap_allocator_free(block);
}
