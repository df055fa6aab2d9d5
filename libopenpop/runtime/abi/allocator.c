#include "runtime/abi/allocator.h"

#include "common/base/message.h"
#include "runtime/settings/settings.h"
#include "runtime/team/team.h"

/* What OMP_ALLOCATOR describes by a memory space and traits. Made on first use. */
static uintptr_t described_allocator(void)
{
    static _Atomic uintptr_t shared;
    uintptr_t handle = atomic_load(&shared);
    if (handle != HEAP_NULL_ALLOCATOR)
        return handle;
    const struct settings_allocator *described = &settings_get()->allocator;
    struct heap_trait traits[SETTINGS_MAX_TRAITS];
    for (unsigned i = 0; i < described->trait_count; i++)
        traits[i] = (struct heap_trait){described->traits[i].key, described->traits[i].value};
    uintptr_t made = heap_allocator_create(described->memory_space, traits, described->trait_count);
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
