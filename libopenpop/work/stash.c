#include "work/stash.h"

#include "os/clock.h"
#include "work/pace.h"

#define MAX_BATCH 1024
/* A batch is at most this fraction of a member's fair share of what is left, so that little is left to steal.
 * Below a small size that saves less than the visits to the counter cost. */
#define SHARE_FRACTION 2
#define SMALL_BATCH 32

void work_stash_begin(struct team_thread *self, uint64_t tickets)
{
    self->loop.pace = work_pace_find(&self->loop);
    self->loop.stash = (struct team_stash){.pace = *self->loop.pace, .last_ticket = tickets - 1};
}

/* A batch takes about as long as one slow chunk. */
static uint64_t next_batch_size(struct team_thread *self)
{
    struct team_stash *stash = &self->loop.stash;
    uint64_t now = os_clock_ns();
    if (stash->drawn > 0) {
        work_pace_note(&stash->pace, stash->drawn, now - stash->refilled_ns);
        /* The next run begins as this one did, not as it ends. */
        if (!stash->has_timed)
            *self->loop.pace = stash->pace;
        stash->has_timed = true;
    }
    stash->refilled_ns = now;
    uint64_t share = (stash->last_ticket - stash->seen) / ((uint64_t)self->size * SHARE_FRACTION);
    uint64_t limit = BASE_MIN(BASE_MAX(share, SMALL_BATCH), MAX_BATCH);
    return stash->drawn = BASE_MIN(WORK_QUICK_NS / stash->pace.chunk_ns, limit);
}

/* The counter's release and acquire show a thief, who has seen it run out, the flag and the lock of every
 * batch that was taken before. The last ticket never goes into a pool. */
static bool take_from_counter(struct team_thread *self, uint64_t *ticket)
{
    struct team_stash *stash = &self->loop.stash;
    struct team_slot *slot = self->loop.slot;
    uint64_t size = next_batch_size(self);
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
        sync_lock_await_free(&pool->refill); /* a batch may be on its way in */
        if (!stash->has_stolen)
            work_pace_give_way(&stash->pace, &pool->next,
                               atomic_load_explicit(&pool->end, memory_order_relaxed));
        stash->has_stolen = work_pool_take(pool, self->loop.sequence, ticket);
        if (stash->has_stolen)
            return true;
    }
    return false;
}

static uint64_t draw_elsewhere(struct team_thread *self)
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
    return sched_dynamic_chunk(self->loop.count, self->loop.chunk, draw_elsewhere(self), range);
}
