/* The chunks of the static, dynamic and guided schedules, which are the same as libgomp's. A dynamic or
 * guided loop is a fixed sequence of chunks, so threads share only a counter of chunk indices. `threads`
 * and `chunk` are at least 1. Pure; any thread. */
#ifndef OPENPOP_LOOP_CHUNKS_H
#define OPENPOP_LOOP_CHUNKS_H

#include "common/base/compiler.h"
#include "runtime/loop/range.h"

/* schedule(static): the one block of `thread`, perhaps empty. The first threads get the odd iterations. */
static inline struct loop_range loop_static_block(uint64_t count, unsigned threads, unsigned thread)
{
    uint64_t size = count / threads;
    uint64_t odd = count % threads;
    uint64_t begin = size * thread + BASE_MIN(odd, thread);
    return (struct loop_range){begin, begin + size + (thread < odd)};
}

static inline uint64_t loop_dynamic_chunks(uint64_t count, uint64_t chunk)
{
    return loop_divide_up(count, chunk);
}

/* schedule(dynamic, chunk): the chunk of `index`. False for any index past the last, UINT64_MAX included.
 */
static inline bool loop_dynamic_chunk(uint64_t count, uint64_t chunk, uint64_t index,
                                      struct loop_range *range)
{
    uint64_t begin;
    if (__builtin_mul_overflow(index, chunk, &begin) || begin >= count)
        return false;
    *range = loop_range_from(begin, chunk, count);
    return true;
}

/* schedule(static, chunk): the chunk of `thread` in round 0, 1, ... False when it has no more. */
static inline bool loop_static_chunk(uint64_t count, uint64_t chunk, unsigned threads, unsigned thread,
                                     uint64_t round, struct loop_range *range)
{
    uint64_t index;
    if (__builtin_mul_overflow(round, threads, &index) || __builtin_add_overflow(index, thread, &index))
        return false;
    return loop_dynamic_chunk(count, chunk, index, range);
}

/* A thread's private place in a guided loop: where the chunk of `index` begins. Zero it for each loop. */
struct loop_guided_cursor {
    uint64_t index;
    uint64_t begin;
};

/* schedule(guided, chunk): the chunk of `index`, which must be higher than any that the cursor has seen.
 * False for any index past the last, UINT64_MAX included. */
static inline bool loop_guided_chunk(struct loop_guided_cursor *cursor, uint64_t count, uint64_t chunk,
                                     unsigned threads, uint64_t index, struct loop_range *range)
{
    while (cursor->begin < count) {
        uint64_t size = loop_divide_up(count - cursor->begin, threads);
        *range = loop_range_from(cursor->begin, BASE_MAX(size, chunk), count);
        cursor->begin = range->end;
        if (cursor->index++ == index)
            return true;
    }
    return false;
}

static inline uint64_t loop_weighted_boundary(struct loop_range whole, uint64_t before, uint64_t total)
{
    return whole.begin + (uint64_t)(((unsigned __int128)loop_range_size(whole) * before + total / 2) / total);
}

/* The part of `whole` for one of several takers in a row. `before` is the sum of the weights ahead of it, and
 * `total`, which is not 0, the sum of all. The parts tile `whole`, each is within one iteration of its exact
 * share, and a weight of 0 gets nothing. */
static inline struct loop_range loop_weighted_part(struct loop_range whole, uint64_t before, uint64_t weight,
                                                   uint64_t total)
{
    return (struct loop_range){loop_weighted_boundary(whole, before, total),
                               loop_weighted_boundary(whole, before + weight, total)};
}

/* A taskloop's tasks. Each gets `size` iterations, or what is left; the first `larger` get one more. */
struct loop_split {
    uint64_t tasks;
    uint64_t size;
    uint64_t larger;
};

/* `count` and `tasks` are at least 1. */
static inline struct loop_split loop_split_into(uint64_t count, uint64_t tasks)
{
    tasks = BASE_MIN(tasks, count);
    return (struct loop_split){tasks, count / tasks, count % tasks};
}

/* From `grain` iterations to under twice as many. */
static inline struct loop_split loop_split_by_grain(uint64_t count, uint64_t grain)
{
    return loop_split_into(count, BASE_MAX(count / grain, 1));
}

/* The first iteration of task number `task`; `count` for one past the last. */
static inline uint64_t loop_split_begin(const struct loop_split *split, uint64_t count, uint64_t task)
{
    return task == split->tasks ? count : task * split->size + BASE_MIN(task, split->larger);
}

#endif
