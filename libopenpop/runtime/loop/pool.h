/* A pool holds a batch of one loop's chunks, which start in rising order. Each member has one. The loop's
 * last chunk is never in a pool (see loop/steal.h), so every chunk in one is whole. Any member may take from
 * any pool; `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_POOL_H
#define OPENPOP_LOOP_POOL_H

#include "runtime/loop/state.h"

static inline uint64_t loop_pool_sequence(const struct loop_pool *pool)
{
    return atomic_load_explicit(&pool->sequence, memory_order_relaxed);
}

/* Takes the pool's lowest chunk. False if the pool has no more than `spared` chunks, has none below `bound`,
 * or holds another loop's batch. A batch is replaced only when it is empty, so a successful exchange proves
 * that all the fields that were read belong to one batch. */
static inline bool loop_pool_take_if(const struct team_thread *self, struct loop_pool *pool, unsigned spared,
                                     uint64_t bound, uint64_t *index)
{
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_relaxed);
    do {
        if (next + spared >= atomic_load_explicit(&pool->end, memory_order_acquire) || /* loop_pool_fill */
            loop_pool_sequence(pool) != self->loop.sequence)
            return false;
        *index = next + atomic_load_explicit(&pool->offset, memory_order_relaxed);
        if (*index >= bound)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&pool->next, &next, next + 1, memory_order_release,
                                                    memory_order_relaxed));
    return true;
}

/* The same, and shows thieves on other nodes that the pool is making progress. */
static inline bool loop_pool_serve_if(const struct team_thread *self, struct loop_pool *pool, unsigned spared,
                                      uint64_t bound, uint64_t *index)
{
    if (!loop_pool_take_if(self, pool, spared, bound, index))
        return false;
    atomic_store_explicit(&pool->served, *index, memory_order_relaxed);
    return true;
}

static inline bool loop_pool_serve(const struct team_thread *self, struct loop_pool *pool, uint64_t *index)
{
    return loop_pool_serve_if(self, pool, 0, LOOP_NO_CHUNK, index);
}

/* Whether the pool holds chunks of the caller's loop. */
static inline bool loop_pool_has_chunks(const struct team_thread *self, const struct loop_pool *pool)
{
    uint64_t end = atomic_load_explicit(&pool->end, memory_order_acquire);  /* loop_pool_fill */
    return atomic_load_explicit(&pool->next, memory_order_acquire) < end && /* loop_pool_take_if */
           loop_pool_sequence(pool) == self->loop.sequence;
}

/* The index that follows the pool's latest batch. The caller holds the pool's lock. */
static inline uint64_t loop_pool_end(const struct loop_pool *pool)
{
    return atomic_load_explicit(&pool->end, memory_order_relaxed) +
           atomic_load_explicit(&pool->offset, memory_order_relaxed);
}

/* The pool must be empty, and the caller holds its lock. */
void loop_pool_fill(const struct team_thread *self, struct loop_pool *pool, struct loop_range batch);

/* Takes the pool's lowest chunks: up to `most`, and one of `parts` of what it has. False if it has none. */
bool loop_pool_take_batch(const struct team_thread *self, struct loop_pool *pool, uint64_t most,
                          unsigned parts, struct loop_range *batch);

/* Refills the pool unless it has chunks. False if it stays empty. `member` is passed on to `supply`. */
bool loop_pool_refill_from(struct team_thread *self, unsigned member, struct loop_pool *pool,
                           loop_supplier *supply);

/* The same for the pool of `member`, from the loop's supplier. */
static inline bool loop_pool_refill(struct team_thread *self, unsigned member)
{
    return loop_pool_refill_from(self, member, loop_pool_of(self, member), loop_of(self)->dispenser.supply);
}

/* The index of the pool's lowest chunk, or LOOP_NO_CHUNK. */
uint64_t loop_pool_peek(const struct team_thread *self, struct loop_pool *pool);

#endif
