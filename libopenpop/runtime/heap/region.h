/* A region is one mapping that is cut into runs. It starts with its own records: a descriptor for each run,
 * and a bit for each free page that says whether it is dirty, that is, may be resident and not zero. For the
 * holder of the region's arena, unless a function says otherwise. */
#ifndef OPENPOP_HEAP_REGION_H
#define OPENPOP_HEAP_REGION_H

#include "runtime/heap/run.h"

/* No run in use is shorter. That bounds the descriptors that a region needs. */
#define HEAP_MIN_RUN_PAGES 4

struct heap_region {
    struct heap_region *next;
    size_t mapped_size;
    char *start; /* of the pages for runs */
    size_t pages;
    struct heap_run *spare_runs;
    struct heap_run *fresh_runs;
    uint64_t dirty[];
};

/* With at least `pages` clean pages. NULL when memory runs out. */
struct heap_region *heap_region_create(size_t pages, int numa_node);
void heap_region_destroy(struct heap_region *region);

/* A descriptor, which is not in the map yet. */
struct heap_run *heap_region_new_run(struct heap_region *region, char *start, size_t pages);
void heap_region_drop_run(struct heap_run *run);

void heap_region_mark(const struct heap_run *run, bool dirty);
size_t heap_region_count_dirty(const struct heap_run *run);
/* Zeroes the first `size` bytes of a run that was just taken, and leaves its clean pages untouched. */
void heap_region_zero(const struct heap_run *run, size_t size);
/* Gives a free run's dirty pages back. Returns how many became clean. */
size_t heap_region_purge(const struct heap_run *run);
/* Any thread that owns the run: makes all of it zero and not resident, or returns false. */
bool heap_region_discard(const struct heap_run *run);

#endif
