/* A batch of one loop's tickets, from which any thread takes one at a time. */
#ifndef OPENPOP_LOOP_POOL_H
#define OPENPOP_LOOP_POOL_H

#include "runtime/loop/state.h"

/* In `served`, until the first ticket of a HetProbe loop. */
#define LOOP_POOL_UNSERVED UINT64_MAX

/* False if the pool has no more than `spared` tickets, has none below `bound`, or holds another loop's batch.
 * A batch is replaced only when it is empty, so a successful exchange proves that all that was read before it
 * belongs to one batch. */
static inline bool loop_pool_take_sparing(struct loop_pool *pool, uint64_t sequence, unsigned spared,
                                          uint64_t bound, uint64_t *ticket)
{
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_relaxed);
    do {
        if (next + spared >= atomic_load_explicit(&pool->end, memory_order_acquire) || /* loop_pool_fill */
            atomic_load_explicit(&pool->sequence, memory_order_relaxed) != sequence)
            return false;
        *ticket = next + atomic_load_explicit(&pool->offset, memory_order_relaxed);
        if (*ticket >= bound)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&pool->next, &next, next + 1, memory_order_release,
                                                    memory_order_relaxed));
    return true;
}

static inline bool loop_pool_take(struct loop_pool *pool, uint64_t sequence, uint64_t *ticket)
{
    return loop_pool_take_sparing(pool, sequence, 0, UINT64_MAX, ticket);
}

/* The same, and shows other nodes that the pool is being served. */
static inline bool loop_pool_serve(struct loop_pool *pool, uint64_t sequence, uint64_t *ticket)
{
    if (!loop_pool_take(pool, sequence, ticket))
        return false;
    atomic_store_explicit(&pool->served, *ticket, memory_order_relaxed);
    return true;
}

static inline uint64_t loop_pool_sequence(const struct loop_pool *pool)
{
    return atomic_load_explicit(&pool->sequence, memory_order_relaxed);
}

static inline bool loop_pool_is_empty(const struct loop_pool *pool)
{
    uint64_t end = atomic_load_explicit(&pool->end, memory_order_acquire); /* loop_pool_fill */
    return atomic_load_explicit(&pool->next, memory_order_acquire) >= end; /* loop_pool_take */
}

/* Under the pool's lock: its next ticket, or UINT64_MAX if it has none of that loop. */
static inline uint64_t loop_pool_peek(struct loop_pool *pool, uint64_t sequence)
{
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_relaxed);
    if (next >= atomic_load_explicit(&pool->end, memory_order_relaxed) ||
        loop_pool_sequence(pool) != sequence)
        return UINT64_MAX;
    return next + atomic_load_explicit(&pool->offset, memory_order_relaxed);
}

/* Under the pool's lock, when it is empty. */
static inline void loop_pool_fill(struct loop_pool *pool, uint64_t sequence, struct loop_range tickets)
{
    uint64_t end = atomic_load_explicit(&pool->next, memory_order_acquire); /* the reads in loop_pool_take */
    atomic_store_explicit(&pool->sequence, sequence, memory_order_relaxed);
    atomic_store_explicit(&pool->offset, tickets.begin - end, memory_order_relaxed);
    atomic_store_explicit(&pool->end, end + loop_range_size(tickets), memory_order_release);
}

/* Under the pool's lock: the ticket after its last batch. */
static inline uint64_t loop_pool_end(struct loop_pool *pool)
{
    return atomic_load_explicit(&pool->end, memory_order_relaxed) +
           atomic_load_explicit(&pool->offset, memory_order_relaxed);
}

#endif
