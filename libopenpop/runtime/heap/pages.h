/* An arena's supply of pages: the best fit among its free runs, which merge with their neighbours.
 * For the arena's holder, unless a function says otherwise. */
#ifndef OPENPOP_HEAP_PAGES_H
#define OPENPOP_HEAP_PAGES_H

#include "runtime/heap/region.h"
#include "runtime/heap/retention.h"

/* A block of this size or alignment is huge: it gets a mapping of its own. */
#define HEAP_HUGE_SIZE ((size_t)32 << 20)
#define HEAP_RUN_CLASSES 128
#define HEAP_PARKED_RUNS 8

struct heap_pages {
    struct heap_arena *arena; /* copied into each run, like the domain */
    unsigned domain;
    struct heap_retention retention;
    unsigned gives;     /* paces the look at the clock */
    bool space_limited; /* the address space was limited when the arena was made */
    int numa_node;
    size_t mapped_pages;
    struct heap_region *regions;
    unsigned parked_count;
    size_t parked_pages;
    struct heap_run *parked[HEAP_PARKED_RUNS];
    uint64_t filled[HEAP_RUN_CLASSES / 64]; /* a bit for each list below that has a run */
    struct heap_run *free_runs[HEAP_RUN_CLASSES];
};

/* A run of kind HEAP_RUN_LARGE, in the map. NULL when memory runs out. */
struct heap_run *heap_pages_take(struct heap_pages *pages, size_t count, size_t alignment);
/* The map has at most the run's first page. */
void heap_pages_give(struct heap_pages *pages, struct heap_run *run);
/* As heap_pages_give, but sets the run aside for a request of the same length, as the next often is. The next
 * heap_pages_take gives the parked runs first, so they never make the arena grow. */
void heap_pages_park(struct heap_pages *pages, struct heap_run *run);
/* A parked run, all of it dirty, or NULL. */
struct heap_run *heap_pages_unpark(struct heap_pages *pages, size_t count);
void heap_pages_give_parked(struct heap_pages *pages);
/* Changes a large run's length in place, if its neighbour allows that. */
bool heap_pages_resize(struct heap_pages *pages, struct heap_run *run, size_t count);

/* Gives dirty pages and empty regions back to the system. Returns whether there were any. */
bool heap_pages_purge(struct heap_pages *pages);
/* Purges if more is dirty than an arena may always keep. */
void heap_pages_purge_surplus(struct heap_pages *pages);
/* The dirty pages that may stay. */
size_t heap_pages_allowance(const struct heap_pages *pages);

void heap_pages_prefer(struct heap_pages *pages, int numa_node);

#endif
