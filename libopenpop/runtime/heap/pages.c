#include "runtime/heap/pages.h"

#include "common/base/clock.h"
#include "common/job/job.h"
#include "runtime/heap/memory.h"

enum {
    MIB = (1 << 20) / HEAP_PAGE, /* in pages */
    LARGEST_STEP = 256 * MIB,
    MOST_PARKED = 2 * MIB,
    FIT_TRIES = 8,
    GIVES_PER_CLOCK_READ = 64,
};

/* In a job, giving back shared pages involves other nodes, so it must be rare and large. */
static size_t always_kept(const struct heap_pages *pages)
{
    return job_current && !pages->space_limited ? 128 * MIB : MIB;
}

static size_t smallest_purge(void)
{
    return job_current ? MIB : 1;
}

static void add_free(struct heap_pages *pages, struct heap_run *run)
{
    unsigned class = heap_class_of(run->pages);
    heap_run_set_kind(run, HEAP_RUN_FREE);
    heap_run_link(&pages->free_runs[class], run);
    pages->filled[class / 64] |= UINT64_C(1) << (class % 64);
    heap_map_set(run->start, run);
    heap_map_set(heap_run_end(run) - 1, run);
}

static void remove_free(struct heap_pages *pages, struct heap_run *run)
{
    unsigned class = heap_class_of(run->pages);
    heap_run_unlink(&pages->free_runs[class], run);
    if (!pages->free_runs[class])
        pages->filled[class / 64] &= ~(UINT64_C(1) << (class % 64));
    heap_map_set(run->start, NULL);
    heap_map_set(heap_run_end(run) - 1, NULL);
}

static struct heap_run *free_run_at(const struct heap_region *region, const char *address)
{
    if (address < region->start || address >= region->start + region->pages * HEAP_PAGE)
        return NULL;
    struct heap_run *run = heap_map_find(address);
    return run && heap_run_kind(run) == HEAP_RUN_FREE ? run : NULL;
}

/* Returns what follows the first `count` pages, as a run of its own. */
static struct heap_run *split(struct heap_run *run, size_t count)
{
    struct heap_run *rest =
        heap_region_new_run(run->region, run->start + count * HEAP_PAGE, run->pages - count);
    run->pages = count;
    return rest;
}

/* Adds a neighbour, which is on no list, to `run`. */
static void absorb(struct heap_run *run, struct heap_run *neighbour)
{
    run->start = BASE_MIN(run->start, neighbour->start);
    run->pages += neighbour->pages;
    heap_region_drop_run(neighbour);
}

static void absorb_if_free(struct heap_pages *pages, struct heap_run *run, const char *address)
{
    struct heap_run *neighbour = free_run_at(run->region, address);
    if (neighbour) {
        remove_free(pages, neighbour);
        absorb(run, neighbour);
    }
}

static struct heap_run *find_fit(const struct heap_pages *pages, size_t count)
{
    unsigned class = heap_class_of(count);
    struct heap_run *run = pages->free_runs[class];
    for (int tries = 0; run && tries < FIT_TRIES; tries++, run = run->next)
        if (run->pages >= count)
            return run;
    for (unsigned above = class + 1; above < HEAP_RUN_CLASSES; above = (above | 63) + 1) {
        uint64_t filled = pages->filled[above / 64] >> (above % 64);
        if (filled)
            return pages->free_runs[above + (unsigned)__builtin_ctzll(filled)];
    }
    return NULL;
}

static struct heap_run *grow(struct heap_pages *pages, size_t count)
{
    size_t step = pages->space_limited ? BASE_MAX(BASE_MAX(pages->mapped_pages / 8, count), MIB / 4)
                                       : BASE_MAX(BASE_MAX(3 * pages->mapped_pages, 4 * count), MIB);
    step = BASE_MIN(step, LARGEST_STEP);
    struct heap_region *region = heap_region_create(step, pages->numa_node);
    while (!region && step > count) {
        step = BASE_MAX(step / 2, count);
        region = heap_region_create(step, pages->numa_node);
    }
    if (!region)
        return NULL;
    region->next = pages->regions;
    pages->regions = region;
    pages->mapped_pages += region->pages;
    struct heap_run *run = heap_region_new_run(region, region->start, region->pages);
    add_free(pages, run);
    return run;
}

/* Takes `count` pages at `offset` pages into a free run. */
static struct heap_run *cut(struct heap_pages *pages, struct heap_run *run, size_t offset, size_t count)
{
    remove_free(pages, run);
    if (offset) {
        struct heap_run *before = run;
        run = split(before, offset);
        add_free(pages, before);
    }
    if (run->pages > count)
        add_free(pages, split(run, count));
    if (heap_retention_take(&pages->retention, count, heap_region_count_dirty(run), always_kept(pages)))
        heap_pages_purge(pages);
    return run;
}

struct heap_run *heap_pages_take(struct heap_pages *pages, size_t count, size_t alignment)
{
    heap_pages_give_parked(pages);
    size_t padded = count + ((alignment - 1) >> HEAP_PAGE_SHIFT);
    struct heap_run *run = find_fit(pages, padded);
    if (!run)
        run = grow(pages, padded);
    if (!run)
        return NULL;
    run = cut(pages, run, (-(uintptr_t)run->start & (alignment - 1)) >> HEAP_PAGE_SHIFT, count);
    heap_run_set_kind(run, HEAP_RUN_LARGE);
    run->arena = pages->arena;
    run->domain = (uint16_t)pages->domain;
    run->discarded = false;
    heap_map_set(run->start, run);
    return run;
}

void heap_pages_give(struct heap_pages *pages, struct heap_run *run)
{
    struct heap_retention *retention = &pages->retention;
    if (++pages->gives % GIVES_PER_CLOCK_READ == 0 && retention->learned)
        heap_retention_age(retention, base_clock_ns());
    bool purge = false;
    if (run->discarded) {
        retention->used -= run->pages;
        retention->given_back += run->pages;
    } else {
        purge = heap_retention_give(retention, run->pages, always_kept(pages));
    }
    heap_region_mark(run, !run->discarded);
    heap_map_set(run->start, NULL);
    absorb_if_free(pages, run, run->start - 1);
    absorb_if_free(pages, run, heap_run_end(run));
    add_free(pages, run);
    if (purge)
        heap_pages_purge(pages);
}

void heap_pages_park(struct heap_pages *pages, struct heap_run *run)
{
    if (pages->parked_count == HEAP_PARKED_RUNS || pages->parked_pages + run->pages > MOST_PARKED) {
        heap_pages_give_parked(pages);
        heap_pages_give(pages, run);
        return;
    }
    heap_run_set_kind(run, HEAP_RUN_RETURNING);
    pages->parked[pages->parked_count++] = run;
    pages->parked_pages += run->pages;
}

struct heap_run *heap_pages_unpark(struct heap_pages *pages, size_t count)
{
    for (unsigned i = pages->parked_count; i-- > 0;) {
        struct heap_run *run = pages->parked[i];
        if (run->pages == count) {
            pages->parked[i] = pages->parked[--pages->parked_count];
            pages->parked_pages -= count;
            heap_run_set_kind(run, HEAP_RUN_LARGE);
            return run;
        }
    }
    return NULL;
}

void heap_pages_give_parked(struct heap_pages *pages)
{
    while (pages->parked_count)
        heap_pages_give(pages, pages->parked[--pages->parked_count]);
    pages->parked_pages = 0;
}

bool heap_pages_resize(struct heap_pages *pages, struct heap_run *run, size_t count)
{
    if (count < run->pages) {
        struct heap_run *rest = split(run, count);
        rest->discarded = false;
        heap_pages_give(pages, rest);
    } else if (count > run->pages) {
        heap_pages_give_parked(pages);
        struct heap_run *after = free_run_at(run->region, heap_run_end(run));
        if (!after || run->pages + after->pages < count)
            return false;
        absorb(run, cut(pages, after, 0, count - run->pages));
    }
    return true;
}

/* Returns how many dirty pages went with them. */
static size_t unmap_empty_regions(struct heap_pages *pages)
{
    size_t dirty = 0;
    for (struct heap_region **link = &pages->regions; *link;) {
        struct heap_region *region = *link;
        struct heap_run *run = free_run_at(region, region->start);
        if (!run || run->pages < region->pages) {
            link = &region->next;
            continue;
        }
        dirty += heap_region_count_dirty(run);
        remove_free(pages, run);
        *link = region->next;
        pages->mapped_pages -= region->pages;
        heap_region_destroy(region);
    }
    return dirty;
}

bool heap_pages_purge(struct heap_pages *pages)
{
    size_t mapped = pages->mapped_pages;
    size_t count = unmap_empty_regions(pages);
    for (unsigned class = heap_class_of(smallest_purge()); class < HEAP_RUN_CLASSES; class ++)
        for (const struct heap_run *run = pages->free_runs[class]; run; run = run->next)
            count += heap_region_purge(run);
    heap_retention_purged(&pages->retention, count);
    return count > 0 || pages->mapped_pages < mapped;
}

void heap_pages_purge_surplus(struct heap_pages *pages)
{
    if (pages->retention.dirty - pages->retention.stuck > always_kept(pages))
        heap_pages_purge(pages);
}

size_t heap_pages_allowance(const struct heap_pages *pages)
{
    return heap_retention_allowance(&pages->retention, always_kept(pages));
}

void heap_pages_prefer(struct heap_pages *pages, int numa_node)
{
    if (numa_node < 0 || numa_node == pages->numa_node)
        return;
    pages->numa_node = numa_node;
    for (struct heap_region *region = pages->regions; region; region = region->next)
        heap_memory_prefer(region, region->mapped_size, numa_node);
}
