#include "work/stash.h"

#include "os/clock.h"
#include "work/pool.h"

#define MIN_TICKETS_EACH 32
#define MAX_BATCH 256
/* A batch is at most this fraction of a member's fair share of what is left. */
#define SHARE_FRACTION 4
/* A batch doubles after one that was quick, and falls back to one ticket after one that was slow. */
#define QUICK_NS 2000
#define SLOW_NS 8000

bool work_stash_begin(struct team_thread *self)
{
    struct team_loop *loop = &self->loop;
    uint64_t tickets = sched_dynamic_tickets(loop->count, loop->chunk);
    if (tickets < (uint64_t)MIN_TICKETS_EACH * self->size)
        return false;
    loop->stash = (struct team_stash){.last_ticket = tickets - 1, .batch = 1};
    return true;
}

static uint64_t next_batch_size(struct team_stash *stash, unsigned team_size)
{
    uint64_t now = os_clock_ns();
    uint64_t took = now - stash->refilled_ns;
    stash->refilled_ns = now;
    if (took > SLOW_NS)
        return stash->batch = 1;
    if (took < QUICK_NS)
        stash->batch = BASE_MIN(2 * stash->batch, MAX_BATCH);
    uint64_t share = (stash->last_ticket - stash->seen) / ((uint64_t)team_size * SHARE_FRACTION);
    return BASE_MAX(BASE_MIN(stash->batch, share), 1);
}

/* The counter's release and acquire show a thief, who has seen it run out, the flag and the lock of every
 * batch that was taken before. The last ticket never goes into a pool. */
static bool take_from_counter(struct team_thread *self, uint64_t *ticket)
{
    struct team_stash *stash = &self->loop.stash;
    struct team_slot *slot = self->loop.slot;
    uint64_t size = next_batch_size(stash, self->size);
    if (size > 1) {
        sync_lock_acquire(&self->pool.refill);
        if (!stash->has_batched)
            atomic_store_explicit(&slot->batched, true, memory_order_relaxed);
        stash->has_batched = true;
    }
    *ticket = atomic_fetch_add_explicit(&slot->tickets, size, memory_order_acq_rel);
    bool found = *ticket < stash->last_ticket;
    stash->holds_last = *ticket <= stash->last_ticket && stash->last_ticket - *ticket < size;
    stash->counter_is_spent = !found || stash->holds_last;
    stash->seen = found ? *ticket : stash->last_ticket;
    if (size > 1) {
        if (found)
            work_pool_fill(&self->pool, self->loop.sequence,
                           sched_range_from(*ticket + 1, size - 1, stash->last_ticket));
        sync_lock_release(&self->pool.refill);
    }
    return found;
}

/* No pool is refilled once the counter has run out, so one round of the team is enough. */
static bool steal(struct team_thread *self, uint64_t *ticket)
{
    struct team_stash *stash = &self->loop.stash;
    if (!atomic_load_explicit(&self->loop.slot->batched, memory_order_relaxed))
        return false;
    for (; stash->emptied + 1 < self->size; stash->emptied++) {
        struct team_pool *pool = &self->team->members[(self->number + 1 + stash->emptied) % self->size]->pool;
        /* Acquires sync_lock_release: a batch may be on its way in. */
        if (atomic_load_explicit(&pool->refill.state, memory_order_acquire) != SYNC_LOCK_FREE) {
            sync_lock_acquire(&pool->refill);
            sync_lock_release(&pool->refill);
        }
        if (work_pool_take(pool, self->loop.sequence, ticket))
            return true;
    }
    return false;
}

__attribute__((noinline)) static uint64_t draw_elsewhere(struct team_thread *self)
{
    struct team_stash *stash = &self->loop.stash;
    uint64_t ticket;
    if ((!stash->counter_is_spent && take_from_counter(self, &ticket)) || steal(self, &ticket))
        return ticket;
    ticket = stash->holds_last ? stash->last_ticket : UINT64_MAX;
    stash->holds_last = false;
    stash->emptied = self->size;
    return ticket;
}

bool work_stash_next(struct team_thread *self, struct sched_range *range)
{
    uint64_t ticket;
    if (!work_pool_take(&self->pool, self->loop.sequence, &ticket))
        ticket = draw_elsewhere(self);
    return sched_dynamic_chunk(self->loop.count, self->loop.chunk, ticket, range);
}
