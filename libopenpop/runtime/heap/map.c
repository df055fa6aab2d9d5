#include "runtime/heap/memory.h"
#include "runtime/heap/run.h"

/* On pages of its own: every free reads it, and hardly anything writes it. */
alignas(HEAP_PAGE) struct heap_map_leaf *_Atomic heap_map_root[HEAP_MAP_LEAVES];

static struct heap_map_leaf *_Atomic unused_leaf;

struct heap_map_leaf *heap_map_take_spare(void)
{
    struct heap_map_leaf *leaf = atomic_exchange(&unused_leaf, NULL);
    return leaf ? leaf : heap_memory_map(sizeof *leaf, -1);
}

static bool install(struct heap_map_leaf *_Atomic *place, struct heap_map_leaf *leaf)
{
    struct heap_map_leaf *none = NULL;
    return !atomic_load(place) && atomic_compare_exchange_strong(place, &none, leaf);
}

static void cover_leaf(size_t index, struct heap_map_leaf *spare)
{
    if (!install(&heap_map_root[index], spare) && !install(&unused_leaf, spare))
        heap_memory_unmap(spare, sizeof *spare);
}

void heap_map_cover_with_spare(const void *address, struct heap_map_leaf *spare)
{
    cover_leaf((uintptr_t)address >> HEAP_MAP_LEAF_SHIFT, spare);
}

bool heap_map_cover(const void *start, size_t size)
{
    size_t last = ((uintptr_t)start + size - 1) >> HEAP_MAP_LEAF_SHIFT;
    if (last >= HEAP_MAP_LEAVES)
        return false;
    for (size_t index = (uintptr_t)start >> HEAP_MAP_LEAF_SHIFT; index <= last; index++) {
        if (atomic_load(&heap_map_root[index]))
            continue;
        struct heap_map_leaf *spare = heap_map_take_spare();
        if (!spare)
            return false;
        cover_leaf(index, spare);
    }
    return true;
}
