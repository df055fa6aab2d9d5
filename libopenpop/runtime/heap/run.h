/* A run is a row of pages with one use. The map leads from an address to its run; any thread may read it.
 *
 * The map has entries for every page of a slab, the first page of a large or huge block, and the first and
 * last pages of a free run. All others are NULL, which is how a wild pointer is told from a block. */
#ifndef OPENPOP_HEAP_RUN_H
#define OPENPOP_HEAP_RUN_H

#include "common/base/compiler.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The heap's own unit. The system's page may be a multiple of it. */
#define HEAP_PAGE_SHIFT 12
#define HEAP_PAGE ((size_t)1 << HEAP_PAGE_SHIFT)

enum heap_run_kind {
    HEAP_RUN_FREE,
    HEAP_RUN_SLAB,      /* small blocks of one size */
    HEAP_RUN_LARGE,     /* one block */
    HEAP_RUN_RETURNING, /* a freed block that is not among the free runs, or unmapped, yet */
    HEAP_RUN_HUGE,      /* one block in a mapping of its own, which starts with this struct */
};

struct heap_run {
    /* Constant while a block is live. Threads that free read this line alone. */
    alignas(64) char *start;
    size_t pages;
    struct heap_arena *arena; /* NULL for a huge block */
    struct heap_region *region;
    uint64_t divisor; /* 2^64 / block_size, rounded up */
    uintptr_t key;    /* differs from slab to slab; marks its free blocks */
    uint32_t block_size;
    uint16_t size_class;
    uint16_t domain;
    uint16_t lead; /* unused bytes before a large or huge block */
    _Atomic(enum heap_run_kind) kind;

    /* Only the arena's holder uses these. */
    alignas(64) struct heap_run *next;
    struct heap_run *previous;
    struct heap_block *free_blocks;
    uint32_t free_count;
    uint32_t carved; /* blocks so far; memory past them is untouched */
    uint32_t capacity;
    bool discarded; /* it is HEAP_RUN_RETURNING, and its pages have gone back to the system */

    /* Of an array in a job; see temporaries.h. */
    bool spread;    /* a phase began during its last life */
    bool reused;    /* it has been kept before */
    uint32_t phase; /* in which this life began */
    size_t counted; /* its length then; 0 in any other large or huge run */
    uint64_t birth;
};

static inline enum heap_run_kind heap_run_kind(const struct heap_run *run)
{
    return atomic_load_explicit(&run->kind, memory_order_relaxed);
}

static inline void heap_run_set_kind(struct heap_run *run, enum heap_run_kind kind)
{
    atomic_store_explicit(&run->kind, kind, memory_order_relaxed);
}

static inline size_t heap_run_size(const struct heap_run *run)
{
    return run->pages << HEAP_PAGE_SHIFT;
}

static inline char *heap_run_end(const struct heap_run *run)
{
    return run->start + heap_run_size(run);
}

/* Of a run that holds one block. */
static inline void *heap_run_block(const struct heap_run *run)
{
    return run->start + run->lead;
}

static inline size_t heap_run_block_size(const struct heap_run *run)
{
    return heap_run_size(run) - run->lead;
}

static inline void heap_run_link(struct heap_run **list, struct heap_run *run)
{
    run->previous = NULL;
    run->next = *list;
    if (run->next)
        run->next->previous = run;
    *list = run;
}

static inline void heap_run_unlink(struct heap_run **list, struct heap_run *run)
{
    *(run->previous ? &run->previous->next : list) = run->next;
    if (run->next)
        run->next->previous = run->previous;
}

/* Sorts numbers into classes: one each below 16, then eight for each doubling. */
static inline unsigned heap_class_of(size_t number)
{
    unsigned shift = (63 ^ (unsigned)__builtin_clzll(number | 8)) - 3;
    return (unsigned)(number >> shift) + shift * 8;
}

/* Linux maps nothing above 48 bits unless it is asked to. */
#define HEAP_MAP_LEAF_SHIFT 32
#define HEAP_MAP_LEAVES ((size_t)1 << (48 - HEAP_MAP_LEAF_SHIFT))
#define HEAP_MAP_LEAF_PAGES ((size_t)1 << (HEAP_MAP_LEAF_SHIFT - HEAP_PAGE_SHIFT))

struct heap_map_leaf {
    struct heap_run *_Atomic runs[HEAP_MAP_LEAF_PAGES];
};

extern struct heap_map_leaf *_Atomic heap_map_root[HEAP_MAP_LEAVES] __attribute__((visibility("hidden")));

/* Relaxed is enough: whoever holds a block got it, through the program's own synchronisation, from the thread
 * that wrote its entry. */
static inline struct heap_run *heap_map_find(const void *address)
{
    size_t index = (uintptr_t)address >> HEAP_MAP_LEAF_SHIFT;
    if (BASE_UNLIKELY(index >= HEAP_MAP_LEAVES))
        return NULL;
    struct heap_map_leaf *leaf = atomic_load_explicit(&heap_map_root[index], memory_order_relaxed);
    if (BASE_UNLIKELY(!leaf))
        return NULL;
    size_t page = ((uintptr_t)address >> HEAP_PAGE_SHIFT) % HEAP_MAP_LEAF_PAGES;
    return atomic_load_explicit(&leaf->runs[page], memory_order_relaxed);
}

/* `address` is covered. */
static inline void heap_map_set(const void *address, struct heap_run *run)
{
    struct heap_map_leaf *leaf =
        atomic_load_explicit(&heap_map_root[(uintptr_t)address >> HEAP_MAP_LEAF_SHIFT], memory_order_relaxed);
    size_t page = ((uintptr_t)address >> HEAP_PAGE_SHIFT) % HEAP_MAP_LEAF_PAGES;
    atomic_store_explicit(&leaf->runs[page], run, memory_order_relaxed);
}

/* Makes room for the entries of a range. False when memory runs out. */
bool heap_map_cover(const void *start, size_t size);

/* For a caller that learns an address only when it can no longer fail: take a spare leaf first (NULL when
 * memory runs out), then hand it in with the address. */
struct heap_map_leaf *heap_map_take_spare(void);
void heap_map_cover_with_spare(const void *address, struct heap_map_leaf *spare);

#endif
