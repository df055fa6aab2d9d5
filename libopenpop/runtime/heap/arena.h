/* An arena belongs to one domain for good, and is held by at most one thread at a time. Only its holder works
 * on it; other threads leave the blocks that they free in its inbox. An arena without a holder is idle: the
 * next thread of the domain takes it over, and until then whoever fills its inbox also empties it.
 *
 * So the heap has no lock, and nobody waits. That makes fork safe with no handler: in the child, the arenas
 * of the threads that vanished just stay held. */
#ifndef OPENPOP_HEAP_ARENA_H
#define OPENPOP_HEAP_ARENA_H

#include "runtime/heap/pages.h"
#include "runtime/heap/slab.h"

#define HEAP_PARCELS 8

/* Small blocks of another arena, gathered so that one atomic operation delivers many. */
struct heap_parcel {
    struct heap_arena *to;
    struct heap_block *first;
    struct heap_block *last;
    size_t weight;
};

struct heap_arena {
    /* The holder's. */
    struct heap_slabs slabs;
    struct heap_pages pages;
    struct heap_parcel parcels[HEAP_PARCELS];

    /* Everyone's, on a page apart: across machines a page has one writer at a time. */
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

/* For the holder: takes back what the inbox has. */
void heap_arena_collect(struct heap_arena *arena);
/* For the holder: also delivers the parcels and empties the bins. */
void heap_arena_flush(struct heap_arena *arena);
/* Gives back all that can go from `held`, which may be NULL, and from the idle arenas. Returns whether any
 * did. */
bool heap_arena_trim(struct heap_arena *held);

/* Any thread: frees a block of an arena that it does not hold. `held` is the one that it holds, or NULL. */
void heap_arena_return_block(struct heap_arena *held, const struct heap_run *slab, struct heap_block *block);
void heap_arena_return_run(struct heap_run *run);

#endif
