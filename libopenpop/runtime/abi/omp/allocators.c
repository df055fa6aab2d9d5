/* The memory management routines. Fortran calls those that allocate and free under their C names. */
#include "runtime/abi/allocator.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/team/team.h"

static uintptr_t create(uintptr_t space, int64_t count, const struct heap_trait *traits)
{
    return heap_allocator_create(space, traits, (size_t)BASE_MAX(count, 0));
}

ABI_ROUTINE(uintptr_t, omp_init_allocator, uintptr_t space, int count, const struct heap_trait *traits)
{
    return create(space, count, traits);
}

ABI_ROUTINE(uintptr_t, omp_init_allocator_, const uintptr_t *space, const int32_t *count,
            const struct heap_trait *traits)
{
    return create(*space, *count, traits);
}

ABI_ROUTINE(uintptr_t, omp_init_allocator_8_, const uintptr_t *space, const int64_t *count,
            const struct heap_trait *traits)
{
    return create(*space, *count, traits);
}

ABI_ROUTINE(void, omp_destroy_allocator, uintptr_t handle)
{
    heap_allocator_destroy(handle);
}

ABI_ROUTINE(void, omp_destroy_allocator_, const uintptr_t *handle)
{
    heap_allocator_destroy(*handle);
}

static void set_default(uintptr_t handle)
{
    team_icvs(team_self())->default_allocator =
        handle == HEAP_NULL_ALLOCATOR ? HEAP_DEFAULT_ALLOCATOR : handle;
}

ABI_ROUTINE(void, omp_set_default_allocator, uintptr_t handle)
{
    set_default(handle);
}

ABI_ROUTINE(void, omp_set_default_allocator_, const uintptr_t *handle)
{
    set_default(*handle);
}

ABI_GETTER(uintptr_t, omp_get_default_allocator)
{
    return abi_allocator_or_default(HEAP_NULL_ALLOCATOR);
}

static void *allocate(size_t alignment, size_t size, uintptr_t handle)
{
    return heap_allocator_alloc(abi_allocator_or_default(handle), alignment, size, false);
}

/* A product that overflows takes the fallback, like any size that is too large. */
static void *allocate_zeroed(size_t alignment, size_t count, size_t size, uintptr_t handle)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    return heap_allocator_alloc(abi_allocator_or_default(handle), alignment, total, true);
}

ABI_ROUTINE(void *, omp_alloc, size_t size, uintptr_t handle)
{
    return allocate(1, size, handle);
}

ABI_ROUTINE(void *, omp_aligned_alloc, size_t alignment, size_t size, uintptr_t handle)
{
    return allocate(alignment, size, handle);
}

ABI_ROUTINE(void *, omp_calloc, size_t count, size_t size, uintptr_t handle)
{
    return allocate_zeroed(1, count, size, handle);
}

ABI_ROUTINE(void *, omp_aligned_calloc, size_t alignment, size_t count, size_t size, uintptr_t handle)
{
    return allocate_zeroed(alignment, count, size, handle);
}

/* Here and in omp_free, a block knows its own allocator. */
ABI_ROUTINE(void *, omp_realloc, void *block, size_t size, uintptr_t handle, uintptr_t old_handle)
{
    (void)old_handle;
    if (!block)
        return allocate(1, size, handle);
    if (size)
        return heap_allocator_realloc(handle, block, size);
    heap_allocator_free(block);
    return NULL;
}

ABI_ROUTINE(void, omp_free, void *block, uintptr_t handle)
{
    (void)handle;
    heap_allocator_free(block);
}
