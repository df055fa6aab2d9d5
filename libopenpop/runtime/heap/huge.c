#include "runtime/heap/huge.h"

#include "runtime/heap/memory.h"

static size_t mapped_size(const struct heap_run *run)
{
    return (size_t)(heap_run_end(run) - (const char *)run);
}

static void *publish(struct heap_run *run, size_t offset, size_t mapped)
{
    run->start = (char *)run + offset;
    run->pages = (mapped - offset) >> HEAP_PAGE_SHIFT;
    heap_map_set(run->start, run);
    return heap_run_block(run);
}

void *heap_huge_alloc(unsigned domain, int numa_node, size_t alignment, size_t lead, size_t size)
{
    size_t system_page = heap_system_page_size();
    alignment = BASE_MAX(alignment, system_page);
    size_t mapped = alignment + BASE_ROUND_UP(lead + BASE_MAX(size, 1), system_page);
    struct heap_run *run = heap_memory_map(mapped, numa_node);
    if (!run)
        return NULL;
    size_t offset = alignment - ((uintptr_t)run & (alignment - 1));
    if (!heap_map_cover((char *)run + offset, 1)) {
        heap_memory_unmap(run, mapped);
        return NULL;
    }
    run->domain = (uint16_t)domain;
    run->lead = (uint16_t)lead;
    heap_run_set_kind(run, HEAP_RUN_HUGE);
    return publish(run, offset, mapped);
}

/* Here and below the map entry is cleared first, because another thread may get the addresses once they are
 * unmapped. */
void heap_huge_free(struct heap_run *run)
{
    heap_map_set(run->start, NULL);
    heap_memory_unmap(run, mapped_size(run));
}

void *heap_huge_resize(struct heap_run *run, size_t size)
{
    size_t usable = heap_run_block_size(run);
    if (size <= usable && usable - size <= usable / 8)
        return heap_run_block(run);
    /* Growth by small steps would otherwise cost a system call for each page. */
    if (size > usable)
        size = BASE_MAX(size, usable + usable / 16);
    size_t offset = (size_t)(run->start - (char *)run);
    size_t mapped = offset + BASE_ROUND_UP(run->lead + size, heap_system_page_size());
    struct heap_map_leaf *spare = heap_map_take_spare();
    if (!spare)
        return NULL;
    heap_map_set(run->start, NULL);
    struct heap_run *moved = heap_memory_resize(run, mapped_size(run), mapped);
    heap_map_cover_with_spare((char *)(moved ? moved : run) + offset, spare);
    if (moved)
        return publish(moved, offset, mapped);
    heap_map_set(run->start, run);
    return NULL;
}
