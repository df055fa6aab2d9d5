#include "runtime/heap/region.h"

#include "common/base/message.h"
#include "runtime/heap/memory.h"
#include "runtime/heap/sanitizer.h"

#include <string.h>

enum {
    WORD_BITS = 64
};

static size_t runs_offset(size_t pages)
{
    return BASE_ROUND_UP(sizeof(struct heap_region) + (pages / WORD_BITS + 1) * sizeof(uint64_t),
                         sizeof(struct heap_run));
}

/* Free runs are never neighbours, so at worst free pages alternate with the shortest runs in use. */
static size_t most_runs(size_t pages)
{
    return 2 * (pages / (HEAP_MIN_RUN_PAGES + 1)) + 4;
}

struct heap_region *heap_region_create(size_t pages, int numa_node)
{
    size_t system_page = heap_system_page_size();
    size_t size = BASE_ROUND_UP(pages << HEAP_PAGE_SHIFT, system_page);
    pages = size >> HEAP_PAGE_SHIFT;
    size_t records =
        BASE_ROUND_UP(runs_offset(pages) + most_runs(pages) * sizeof(struct heap_run), system_page);
    char *mapping = heap_memory_map(records + size, numa_node);
    if (!mapping)
        return NULL;
    if (!heap_map_cover(mapping + records, size)) {
        heap_memory_unmap(mapping, records + size);
        return NULL;
    }
    struct heap_region *region = (struct heap_region *)mapping;
    region->mapped_size = records + size;
    region->start = mapping + records;
    region->pages = pages;
    region->fresh_runs = (struct heap_run *)(mapping + runs_offset(pages));
    return region;
}

void heap_region_destroy(struct heap_region *region)
{
    heap_memory_unmap(region, region->mapped_size);
}

struct heap_run *heap_region_new_run(struct heap_region *region, char *start, size_t pages)
{
    struct heap_run *run = region->spare_runs;
    if (run)
        region->spare_runs = run->next;
    else
        run = region->fresh_runs++;
    BASE_ASSERT((char *)(run + 1) <= region->start);
    run->region = region;
    run->start = start;
    run->pages = pages;
    return run;
}

void heap_region_drop_run(struct heap_run *run)
{
    run->next = run->region->spare_runs;
    run->region->spare_runs = run;
}

static size_t first_page(const struct heap_run *run)
{
    return (size_t)(run->start - run->region->start) >> HEAP_PAGE_SHIFT;
}

static size_t next_word(size_t page)
{
    return (page | (WORD_BITS - 1)) + 1;
}

/* The bits of [page, end) that lie in the word of `page`. */
static uint64_t word_mask(size_t page, size_t end)
{
    uint64_t mask = UINT64_MAX << (page % WORD_BITS);
    return end < next_word(page) ? mask & ~(UINT64_MAX << (end % WORD_BITS)) : mask;
}

static void mark_pages(struct heap_region *region, size_t page, size_t end, bool dirty)
{
    for (; page < end; page = next_word(page)) {
        uint64_t *word = &region->dirty[page / WORD_BITS];
        *word = dirty ? *word | word_mask(page, end) : *word & ~word_mask(page, end);
    }
}

/* The first page of [page, end) in the given state, or `end`. */
static size_t find_page(const struct heap_region *region, size_t page, size_t end, bool dirty)
{
    for (; page < end; page = next_word(page)) {
        uint64_t word = region->dirty[page / WORD_BITS];
        uint64_t found = (dirty ? word : ~word) & word_mask(page, end);
        if (found)
            return BASE_ROUND_DOWN(page, WORD_BITS) + (size_t)__builtin_ctzll(found);
    }
    return end;
}

static size_t count_dirty(const struct heap_region *region, size_t page, size_t end)
{
    size_t count = 0;
    while (page < end) {
        size_t clean = find_page(region, page, end, false);
        count += clean - page;
        page = find_page(region, clean, end, true);
    }
    return count;
}

void heap_region_mark(const struct heap_run *run, bool dirty)
{
    mark_pages(run->region, first_page(run), first_page(run) + run->pages, dirty);
}

size_t heap_region_count_dirty(const struct heap_run *run)
{
    return count_dirty(run->region, first_page(run), first_page(run) + run->pages);
}

void heap_region_zero(const struct heap_run *run, size_t size)
{
    const struct heap_region *region = run->region;
    size_t limit = (size_t)(run->start - region->start) + size;
    size_t end = (limit + HEAP_PAGE - 1) >> HEAP_PAGE_SHIFT;
    for (size_t page = find_page(region, first_page(run), end, true); page < end;) {
        size_t clean = find_page(region, page, end, false);
        memset(region->start + page * HEAP_PAGE, 0, BASE_MIN(clean * HEAP_PAGE, limit) - page * HEAP_PAGE);
        page = find_page(region, clean, end, true);
    }
}

size_t heap_region_purge(const struct heap_run *run)
{
    struct heap_region *region = run->region;
    size_t unit = heap_system_page_size() >> HEAP_PAGE_SHIFT;
    size_t page = BASE_ROUND_UP(first_page(run), unit);
    size_t end = BASE_ROUND_DOWN(first_page(run) + run->pages, unit);
    size_t count = count_dirty(region, page, end);
    if (count == 0 || !heap_memory_discard(region->start + page * HEAP_PAGE, (end - page) * HEAP_PAGE))
        return 0;
    mark_pages(region, page, end, false);
    return count;
}

bool heap_region_discard(const struct heap_run *run)
{
    size_t system_page = heap_system_page_size();
    size_t head = -(uintptr_t)run->start & (system_page - 1);
    size_t tail = (uintptr_t)heap_run_end(run) & (system_page - 1);
    if (head + tail >= heap_run_size(run) ||
        !heap_memory_discard(run->start + head, heap_run_size(run) - head - tail))
        return false;
    /* These share a system page with a neighbour. */
    heap_sanitizer_allow(run->start, heap_run_size(run));
    memset(run->start, 0, head);
    memset(heap_run_end(run) - tail, 0, tail);
    heap_sanitizer_forbid(run->start, heap_run_size(run));
    return true;
}
