/* The allocate clause and directive, depend objects' memory, and the uses_allocators clause. */
#include "runtime/abi/allocator.h"
#include "runtime/abi/kmp/entry.h"

/* The alignment of the widest vector type. */
#define LARGEST_NATURAL_ALIGNMENT 64

KMP_ENTRY(void *, __kmpc_aligned_alloc, KMP_THREAD, size_t alignment, size_t size, uintptr_t handle)
{
    return abi_allocate_for_clause(alignment, size, handle);
}

/* Clang does not pass the type's alignment, which divides its size. */
KMP_ENTRY(void *, __kmpc_alloc, KMP_THREAD, size_t size, uintptr_t handle)
{
    return __kmpc_aligned_alloc(thread, (size_t)1 << __builtin_ctzll(size | LARGEST_NATURAL_ALIGNMENT), size,
                                handle);
}

KMP_ENTRY(void *, __kmpc_calloc, KMP_THREAD, size_t count, size_t size, uintptr_t handle)
{
    return abi_allocate_zeroed(1, count, size, handle);
}

KMP_ENTRY(void *, __kmpc_realloc, KMP_THREAD, void *block, size_t size, uintptr_t handle,
          uintptr_t old_handle KMP_UNUSED)
{
    return abi_reallocate(block, size, handle);
}

KMP_ENTRY(void, __kmpc_free, KMP_THREAD, void *block, uintptr_t handle KMP_UNUSED)
{
    heap_allocator_free(block);
}

KMP_ENTRY(uintptr_t, __kmpc_init_allocator, KMP_THREAD, uintptr_t space, int32_t count,
          const struct settings_trait traits[])
{
    return heap_allocator_create(space, count, traits);
}

KMP_ENTRY(void, __kmpc_destroy_allocator, KMP_THREAD, uintptr_t handle)
{
    heap_allocator_destroy(handle);
}

KMP_ENTRY(uintptr_t, __kmpc_get_default_allocator, KMP_THREAD)
{
    return abi_allocator_or_default(HEAP_NULL_ALLOCATOR);
}

KMP_ENTRY(void, __kmpc_set_default_allocator, KMP_THREAD, uintptr_t handle)
{
    abi_allocator_set_default(handle);
}

/* Older versions of omp.h declare these as variables. */
#define CONSTANT(name, value) BASE_EXPORT const uintptr_t name = value

CONSTANT(omp_null_allocator, 0);
CONSTANT(omp_default_mem_alloc, 1);
CONSTANT(omp_large_cap_mem_alloc, 2);
CONSTANT(omp_const_mem_alloc, 3);
CONSTANT(omp_high_bw_mem_alloc, 4);
CONSTANT(omp_low_lat_mem_alloc, 5);
CONSTANT(omp_cgroup_mem_alloc, 6);
CONSTANT(omp_pteam_mem_alloc, 7);
CONSTANT(omp_thread_mem_alloc, 8);
CONSTANT(omp_default_mem_space, 0);
CONSTANT(omp_large_cap_mem_space, 1);
CONSTANT(omp_const_mem_space, 2);
CONSTANT(omp_high_bw_mem_space, 3);
CONSTANT(omp_low_lat_mem_space, 4);
