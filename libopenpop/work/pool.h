/* A batch of one loop's tickets, from which any thread takes one at a time. */
#ifndef OPENPOP_WORK_POOL_H
#define OPENPOP_WORK_POOL_H

#include "team/share.h"

/* False if the pool is empty, or holds another loop's batch. A batch is replaced only when it is empty, so a
 * successful exchange proves that all that was read before it belongs to one batch. */
static inline bool work_pool_take(struct team_pool *pool, uint64_t sequence, uint64_t *ticket)
{
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_relaxed);
    do {
        if (next >= atomic_load_explicit(&pool->end, memory_order_acquire) || /* work_pool_fill */
            atomic_load_explicit(&pool->sequence, memory_order_relaxed) != sequence)
            return false;
        *ticket = next + atomic_load_explicit(&pool->offset, memory_order_relaxed);
    } while (!atomic_compare_exchange_weak_explicit(&pool->next, &next, next + 1, memory_order_release,
                                                    memory_order_relaxed));
    return true;
}

/* Under the pool's lock: takes all that is left of that loop's batch. */
static inline struct sched_range work_pool_take_rest(struct team_pool *pool, uint64_t sequence)
{
    if (atomic_load_explicit(&pool->sequence, memory_order_relaxed) != sequence)
        return (struct sched_range){0};
    uint64_t end = atomic_load_explicit(&pool->end, memory_order_relaxed);
    uint64_t offset = atomic_load_explicit(&pool->offset, memory_order_relaxed);
    return (struct sched_range){atomic_exchange(&pool->next, end) + offset, end + offset};
}

/* Under the pool's lock. */
static inline void work_pool_fill(struct team_pool *pool, uint64_t sequence, struct sched_range tickets)
{
    /* Discards what a cancelled loop has left, and acquires the reads in work_pool_take. */
    uint64_t end = atomic_load_explicit(&pool->end, memory_order_relaxed);
    atomic_exchange_explicit(&pool->next, end, memory_order_acquire);
    atomic_store_explicit(&pool->sequence, sequence, memory_order_relaxed);
    atomic_store_explicit(&pool->offset, tickets.begin - end, memory_order_relaxed);
    atomic_store_explicit(&pool->end, end + sched_range_size(tickets), memory_order_release);
}

/* Under the pool's lock: the ticket after its last batch. */
static inline uint64_t work_pool_end(struct team_pool *pool)
{
    return atomic_load_explicit(&pool->end, memory_order_relaxed) +
           atomic_load_explicit(&pool->offset, memory_order_relaxed);
}

#endif
