#include "runtime/loop/local_batch.h"

#include "common/base/clock.h"
#include "runtime/loop/pace.h"

#define MAX_BATCH 1024
/* A batch is at most this fraction of a member's fair share of what is left, so that little is left to steal.
 * Below a small size that saves less than the visits to the counter cost. */
#define SHARE_FRACTION 2
#define SMALL_BATCH 32

void loop_local_batch_begin(struct team_thread *self, uint64_t tickets)
{
    loop_of(self)->pace = loop_pace_find(loop_of(self));
    loop_of(self)->stash =
        (struct loop_local_batch){.pace = *loop_of(self)->pace, .last_ticket = tickets - 1};
}

/* A batch takes about as long as one slow chunk. */
static uint64_t next_batch_size(struct team_thread *self)
{
    struct loop_local_batch *stash = &loop_of(self)->stash;
    uint64_t now = base_clock_ns();
    if (stash->drawn > 0) {
        loop_pace_note(&stash->pace, stash->drawn, now - stash->refilled_ns);
        /* The next run begins as this one did, not as it ends. */
        if (!stash->has_timed)
            *loop_of(self)->pace = stash->pace;
        stash->has_timed = true;
    }
    stash->refilled_ns = now;
    uint64_t share = (stash->last_ticket - stash->seen) / ((uint64_t)self->size * SHARE_FRACTION);
    uint64_t limit = BASE_MIN(BASE_MAX(share, SMALL_BATCH), MAX_BATCH);
    return stash->drawn = BASE_MIN(LOOP_QUICK_NS / stash->pace.chunk_ns, limit);
}

/* The counter's release and acquire show a thief, who has seen it run out, the lock of every batch that was
 * taken before. */
uint64_t loop_local_batch_draw(struct team_thread *self)
{
    struct loop_local_batch *stash = &loop_of(self)->stash;
    uint64_t size = next_batch_size(self);
    if (size > 1)
        sync_lock_acquire(&loop_pool_of(self)->refill);
    uint64_t ticket =
        atomic_fetch_add_explicit(&loop_shared(loop_of(self))->counter, size, memory_order_acq_rel);
    bool found = ticket < stash->last_ticket;
    stash->seen = ticket;
    if (size > 1) {
        if (found)
            loop_pool_fill(loop_pool_of(self), self->loop.sequence,
                           loop_range_from(ticket + 1, size - 1, stash->last_ticket));
        sync_lock_release(&loop_pool_of(self)->refill);
    }
    return found ? ticket : UINT64_MAX;
}
