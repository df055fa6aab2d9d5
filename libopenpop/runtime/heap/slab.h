/* Small blocks. Each size class has slabs, and a bin in front of them that holds the blocks freed last.
 * For the arena's holder, unless a function says otherwise. */
#ifndef OPENPOP_HEAP_SLAB_H
#define OPENPOP_HEAP_SLAB_H

#include "runtime/heap/limits.h"
#include "runtime/heap/pages.h"
#include "runtime/heap/sanitizer.h"

#define HEAP_SMALL_SIZE ((size_t)16 << 10)
#define HEAP_SIZE_CLASSES 64

/* What a free block holds. */
struct heap_block {
    struct heap_block *next;
    uintptr_t mark;
} __attribute__((may_alias));

struct heap_bin {
    struct heap_block *blocks;
    intptr_t room; /* how many more blocks fit; may be negative */
};

struct heap_slabs {
    struct heap_bin bins[HEAP_SIZE_CLASSES];
    struct heap_run *open[HEAP_SIZE_CLASSES]; /* the slabs that have a block to give */
    uintptr_t last_key;
    struct heap_pages *pages; /* where slabs come from */
};

/* Any thread. `size` is at most HEAP_SMALL_SIZE. */
static inline unsigned heap_size_class(size_t size)
{
    return heap_class_of((size - (size != 0)) / HEAP_ALIGNMENT);
}

/* Any thread. */
static inline bool heap_slab_starts_block(const struct heap_run *slab, const void *address)
{
    return (uint64_t)((const char *)address - slab->start) * slab->divisor < slab->divisor;
}

/* Any thread. A live block could match only by holding a copy of what it held while it was free. */
HEAP_TOUCHES_FREE_BLOCKS static inline bool heap_block_is_free(const struct heap_run *slab,
                                                               const struct heap_block *block)
{
    return block->mark == (slab->key ^ (uintptr_t)block);
}

/* Any thread that owns the block. */
HEAP_TOUCHES_FREE_BLOCKS static inline void heap_block_mark_free(const struct heap_run *slab,
                                                                 struct heap_block *block)
{
    block->mark = slab->key ^ (uintptr_t)block;
    heap_sanitizer_forbid(block, slab->block_size);
}

HEAP_TOUCHES_FREE_BLOCKS static inline void heap_block_link(struct heap_block *block, struct heap_block *next)
{
    block->next = next;
}

HEAP_TOUCHES_FREE_BLOCKS static inline struct heap_block *heap_block_next(const struct heap_block *block)
{
    return block->next;
}

/* The bin is not empty. */
HEAP_TOUCHES_FREE_BLOCKS static inline void *heap_bin_pop(struct heap_bin *bin)
{
    struct heap_block *block = bin->blocks;
    bin->blocks = block->next;
    bin->room++;
    block->mark = 0;
    return block;
}

static inline void heap_bin_push(struct heap_bin *bin, struct heap_block *block)
{
    heap_block_link(block, bin->blocks);
    bin->blocks = block;
    bin->room--;
}

/* Fills an empty bin. False when memory runs out. */
bool heap_slab_refill(struct heap_slabs *slabs, unsigned size_class);
/* Puts a block that is marked free back in its slab. */
void heap_slab_give(struct heap_slabs *slabs, struct heap_run *slab, struct heap_block *block);
/* The same for a list of the arena's blocks. */
void heap_slab_give_list(struct heap_slabs *slabs, struct heap_block *blocks);
void heap_slab_empty_bins(struct heap_slabs *slabs);

#endif
