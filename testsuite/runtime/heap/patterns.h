/* Blocks that carry a pattern, so that overlap or lost contents show. Any thread. */
#ifndef OPENPOP_HEAP_PATTERNS_H
#define OPENPOP_HEAP_PATTERNS_H

#include "runtime/heap/heap.h"
#include "runtime/heap/run.h"
#include "support/check.h"
#include "support/unit.h"

#include <unistd.h>

struct held {
    unsigned char *block;
    size_t size;
    uint64_t tag;
};

/* Every byte at first, then a few on each page. */
static inline size_t next_offset(size_t offset)
{
    return offset + (offset < 64 ? 1 : 16 + offset / 8 % 4000);
}

static inline unsigned char pattern(uint64_t tag, size_t offset)
{
    return (unsigned char)((tag + offset) % 255 + 1);
}

static inline struct held hold(unsigned char *block, size_t size, uint64_t tag)
{
    CHECK(block);
    for (size_t offset = 0; offset < size; offset = next_offset(offset))
        block[offset] = pattern(tag, offset);
    return (struct held){block, size, tag};
}

static inline void check_pattern(const unsigned char *block, size_t size, uint64_t tag)
{
    for (size_t offset = 0; offset < size; offset = next_offset(offset))
        CHECK_EQUAL(block[offset], pattern(tag, offset));
}

static inline void resized(struct held *held, unsigned char *block, size_t size)
{
    CHECK(block);
    check_pattern(block, size < held->size ? size : held->size, held->tag);
    *held = hold(block, size, held->tag + 1);
}

static inline void release(struct held *held)
{
    check_pattern(held->block, held->size, held->tag);
    heap_free(held->block);
    *held = (struct held){0};
}

/* Up to 256 KiB, and mostly small. */
static inline size_t random_size(uint64_t *seed)
{
    size_t bound = (size_t)16 << unit_random(seed) % 15;
    return unit_random(seed) % bound;
}

static inline unsigned char *checked_zeroes(size_t size)
{
    unsigned char *block = heap_alloc_zeroed(size);
    CHECK(block);
    for (size_t offset = 0; offset < size; offset = next_offset(offset))
        CHECK_EQUAL(block[offset], 0);
    return block;
}

/* Replaces a block, which may be none, in one of the ways that the heap has. */
static inline void random_step(struct held *held, uint64_t *seed)
{
    size_t size = random_size(seed);
    uint64_t tag = unit_random(seed);
    if (tag % 5 == 0) {
        resized(held, heap_realloc(held->block, size), size);
        return;
    }
    release(held);
    if (tag % 5 == 1)
        *held = hold(checked_zeroes(size), size, tag);
    else if (tag % 5 == 2)
        *held = hold(heap_alloc_aligned((size_t)1 << tag % 17, size), size, tag);
    else
        *held = hold(heap_alloc(size), size, tag);
}

#endif
