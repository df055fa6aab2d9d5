/* Decides when an arena gives its dirty free pages back to the system. Pure; all numbers count pages.
 *
 * An arena keeps few at first. If it soon needs the pages that it gave back, it keeps that many more, and the
 * extra allowance decays slowly. While it grows past its peak, its dirty pages do not fit the requests, so
 * they go back. */
#ifndef OPENPOP_HEAP_RETENTION_H
#define OPENPOP_HEAP_RETENTION_H

#include "common/base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEAP_HALF_LIFE_NS UINT64_C(10000000000)

struct heap_retention {
    size_t used;
    size_t peak;
    size_t dirty;
    size_t stuck; /* dirty pages that the last purge could not give back */
    size_t given_back;
    size_t learned;
    uint64_t aged_at_ns;
};

/* `least` is what an arena may always keep. */
static inline size_t heap_retention_allowance(const struct heap_retention *pages, size_t least)
{
    return least + pages->used / 8 + pages->learned;
}

/* `count` pages went into use, `dirty` of them dirty. Returns whether to purge. */
static inline bool heap_retention_take(struct heap_retention *pages, size_t count, size_t dirty, size_t least)
{
    size_t missed = BASE_MIN(count - dirty, pages->given_back);
    pages->given_back -= missed;
    pages->learned = BASE_MIN(pages->learned + missed, pages->peak);
    pages->dirty -= dirty;
    pages->stuck = BASE_MIN(pages->stuck, pages->dirty);
    pages->used += count;
    if (pages->used <= pages->peak)
        return false;
    pages->peak = pages->used;
    return dirty < count && pages->dirty - pages->stuck > least + pages->used / 8;
}

/* `count` pages became free and dirty. Returns whether to purge. */
static inline bool heap_retention_give(struct heap_retention *pages, size_t count, size_t least)
{
    pages->used -= count;
    pages->dirty += count;
    return pages->dirty - pages->stuck > heap_retention_allowance(pages, least);
}

static inline void heap_retention_purged(struct heap_retention *pages, size_t count)
{
    pages->dirty -= count;
    pages->stuck = pages->dirty;
    pages->given_back += count;
}

static inline void heap_retention_age(struct heap_retention *pages, uint64_t now_ns)
{
    /* The clock can step back when a thread moves to another machine. */
    if (pages->aged_at_ns == 0 || now_ns < pages->aged_at_ns)
        pages->aged_at_ns = now_ns;
    uint64_t halvings = BASE_MIN((now_ns - pages->aged_at_ns) / HEAP_HALF_LIFE_NS, 63);
    if (halvings == 0)
        return;
    pages->aged_at_ns = now_ns;
    pages->learned >>= halvings;
    pages->given_back >>= halvings;
}

#endif
