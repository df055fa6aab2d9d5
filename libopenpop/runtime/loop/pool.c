#include "runtime/loop/pool.h"

void loop_pool_fill(const struct team_thread *self, struct loop_pool *pool, struct loop_range batch)
{
    uint64_t last = loop_of(self)->dispenser.last;
    uint64_t begin = BASE_MIN(batch.begin, last);
    /* Acquires the exchange in loop_pool_take_if, so that its reads come before these writes. */
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_acquire);
    atomic_store_explicit(&pool->sequence, self->loop.sequence, memory_order_relaxed);
    atomic_store_explicit(&pool->offset, begin - next, memory_order_relaxed);
    atomic_store_explicit(&pool->end, next + BASE_MIN(batch.end, last) - begin, memory_order_release);
}

static void open_for_loop(const struct team_thread *self, struct loop_pool *pool)
{
    atomic_store_explicit(&pool->served, LOOP_NO_CHUNK, memory_order_relaxed);
    atomic_store_explicit(&pool->second_batch_size, 0, memory_order_relaxed);
    pool->is_final = false;
    pool->batches = 0;
    loop_pool_fill(self, pool, (struct loop_range){0});
}

/* No member leaves a loop that has chunks left. So a pool of an earlier loop is empty, and a pool of a later
 * loop proves that this one has run out. */
bool loop_pool_refill_from(struct team_thread *self, unsigned member, struct loop_pool *pool,
                           loop_supplier *supply)
{
    /* Locking would take the page away from a member on another node. */
    if (loop_pool_has_chunks(self, pool))
        return true;
    sync_lock_acquire(&pool->lock);
    if (loop_pool_sequence(pool) < self->loop.sequence)
        open_for_loop(self, pool);
    bool has_chunks;
    struct loop_range batch;
    while (!(has_chunks = loop_pool_has_chunks(self, pool)) &&
           loop_pool_sequence(pool) == self->loop.sequence && !pool->is_final &&
           supply(self, member, pool, &batch))
        loop_pool_fill(self, pool, batch);
    sync_lock_release(&pool->lock);
    return has_chunks;
}

/* As in loop_pool_take_if, a successful exchange proves that the fields belong to one batch. */
bool loop_pool_take_batch(const struct team_thread *self, struct loop_pool *pool, uint64_t most,
                          unsigned parts, struct loop_range *batch)
{
    uint64_t next = atomic_load_explicit(&pool->next, memory_order_relaxed), size;
    do {
        uint64_t end = atomic_load_explicit(&pool->end, memory_order_acquire); /* loop_pool_fill */
        if (next >= end || loop_pool_sequence(pool) != self->loop.sequence)
            return false;
        size = BASE_MIN(most, loop_divide_up(end - next, parts));
        batch->begin = next + atomic_load_explicit(&pool->offset, memory_order_relaxed);
    } while (!atomic_compare_exchange_weak_explicit(&pool->next, &next, next + size, memory_order_release,
                                                    memory_order_relaxed));
    batch->end = batch->begin + size;
    atomic_store_explicit(&pool->served, batch->begin, memory_order_relaxed);
    return true;
}

uint64_t loop_pool_peek(const struct team_thread *self, struct loop_pool *pool)
{
    sync_lock_acquire(&pool->lock);
    uint64_t index = atomic_load_explicit(&pool->next, memory_order_relaxed) +
                     atomic_load_explicit(&pool->offset, memory_order_relaxed);
    bool exists = loop_pool_sequence(pool) == self->loop.sequence && index < loop_pool_end(pool);
    sync_lock_release(&pool->lock);
    return exists ? index : LOOP_NO_CHUNK;
}
