#include "runtime/abi/allocator.h"

#include "common/base/message.h"
#include "runtime/settings/settings.h"
#include "runtime/team/initial.h"

/* What OMP_ALLOCATOR describes by a memory space and traits. Made on first use. */
static uintptr_t described_allocator(void)
{
    static _Atomic uintptr_t shared;
    uintptr_t handle = atomic_load(&shared);
    if (handle != HEAP_NULL_ALLOCATOR)
        return handle;
    const struct settings_allocator *described = &settings_get()->allocator;
    uintptr_t made =
        heap_allocator_create(described->memory_space, described->trait_count, described->traits);
    if (made == HEAP_NULL_ALLOCATOR)
        base_fatal("out of memory: cannot make the allocator of OMP_ALLOCATOR=%s", described->text);
    if (atomic_compare_exchange_strong(&shared, &handle, made))
        return made;
    heap_allocator_destroy(made);
    return handle;
}

uintptr_t abi_allocator_or_default(uintptr_t handle)
{
    if (handle == HEAP_NULL_ALLOCATOR)
        handle =
            team_current ? team_icvs(team_current)->default_allocator : settings_complete()->allocator.handle;
    return handle == HEAP_NULL_ALLOCATOR ? described_allocator() : handle;
}

void abi_allocator_set_default(uintptr_t handle)
{
    team_icvs(team_self())->default_allocator =
        handle == HEAP_NULL_ALLOCATOR ? HEAP_DEFAULT_ALLOCATOR : handle;
}

void *abi_allocate(size_t alignment, size_t size, uintptr_t handle)
{
    return heap_allocator_alloc(abi_allocator_or_default(handle), alignment, size, false);
}

/* A product that overflows takes the fallback, like any size that is too large. */
void *abi_allocate_zeroed(size_t alignment, size_t count, size_t size, uintptr_t handle)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    return heap_allocator_alloc(abi_allocator_or_default(handle), alignment, total, true);
}

void *abi_allocate_for_clause(size_t alignment, size_t size, uintptr_t handle)
{
    void *block = abi_allocate(alignment, size, handle);
    if (!block && size)
        base_fatal("out of memory: the allocator of an allocate clause cannot give %zu bytes", size);
    return block;
}

void *abi_reallocate(void *block, size_t size, uintptr_t handle)
{
    if (!block)
        return abi_allocate(1, size, handle);
    if (size)
        return heap_allocator_realloc(handle, block, size);
    heap_allocator_free(block);
    return NULL;
}
