/* An arena always belongs to one domain, and is held by at most one thread at a time. Only its holder works
 * on it. Other threads push the blocks that they free onto its remote free lists. An arena without a holder
 * is idle: the next thread of the domain takes it over, and until then a thread that pushes also drains the
 * lists.
 *
 * So the heap has no lock, and no thread waits. That makes fork safe without a handler: in the child, the
 * arenas of the other threads just stay held. */
#ifndef OPENPOP_HEAP_ARENA_H
#define OPENPOP_HEAP_ARENA_H

#include "runtime/heap/slab.h"
#include "runtime/heap/temporaries.h"

#define HEAP_BATCHES 8

/* Small blocks of another arena, gathered so that one atomic operation delivers many. */
struct heap_batch {
    struct heap_arena *to;
    struct heap_block *first;
    struct heap_block *last;
    size_t weight;
};

struct heap_arena {
    /* Only the holder uses these. */
    struct heap_slabs slabs;
    struct heap_pages pages;
    struct heap_batch batches[HEAP_BATCHES];
    struct heap_temporaries temporaries;

    /* Any thread writes these. They have their own page, because across nodes a page has one writer at a
     * time. */
    alignas(HEAP_PAGE) struct heap_block *_Atomic returned_blocks;
    struct heap_run *_Atomic returned_runs;
    atomic_size_t returned_pages;
    atomic_size_t allowance; /* of returned pages that may stay resident */
    atomic_bool held;
    unsigned domain;
    struct heap_arena *next; /* in the domain; constant */
};

/* Any thread. NULL when memory runs out. */
struct heap_arena *heap_arena_acquire(unsigned domain, int numa_node);
void heap_arena_release(struct heap_arena *arena);

/* For the holder: drains the remote free lists. */
void heap_arena_collect(struct heap_arena *arena);
/* For the holder: also delivers its batches and empties its bins and its kept runs. */
void heap_arena_flush(struct heap_arena *arena);
/* Returns to the system the free memory of `held`, which may be NULL, and of the idle arenas. Returns whether
 * there was any. */
bool heap_arena_trim(struct heap_arena *held);

/* Any thread: frees a block of an arena that it does not hold. `held` is the one that it holds, or NULL. */
void heap_arena_return_block(struct heap_arena *held, const struct heap_run *slab, struct heap_block *block);
void heap_arena_return_run(struct heap_run *run);

#endif
