#include "runtime/loop/counter.h"

#include "runtime/loop/batch.h"
#include "runtime/loop/pool.h"
#include "runtime/loop/site.h"
#include "runtime/loop/state.h"

#define NONE_LEFT UINT64_MAX

void loop_counter_begin(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    self->loop.sequence++;
    loop->pool = NULL;
    loop->source = loop_spans_nodes(self) ? LOOP_FROM_ORIGIN : LOOP_FROM_SLOT;
    if (loop->source == LOOP_FROM_SLOT)
        loop_slot(self);
}

/* The release and acquire show a thief, who has seen the counter run out, the lock of every batch that was
 * taken before. */
static uint64_t take_from_root(struct team_thread *self, uint64_t count)
{
    if (loop_of(self)->source != LOOP_FROM_ORIGIN)
        return atomic_fetch_add_explicit(&loop_shared(loop_of(self))->counter, count, memory_order_acq_rel);
    /* The child of a fork has left the job, and the rest of the loop to its parent. */
    if (!job_current)
        return NONE_LEFT;
    return job_current->messages.claim(&self->layout->sites[0].shared->tickets, self->loop.sequence, count);
}

uint64_t loop_counter_draw(struct team_thread *self)
{
    return take_from_root(self, 1);
}

/* Under the pool's lock. Keeps the batch's first ticket for the caller. */
static uint64_t refill(struct team_thread *self, struct loop_pool *pool, unsigned takers)
{
    const struct loop *loop = loop_of(self);
    uint64_t last = loop_dynamic_chunks(loop->count, loop->chunk) - 1;
    uint64_t taken = loop_pool_sequence(pool) == self->loop.sequence ? loop_pool_end(pool) : 0;
    bool is_remote = job_current && job_current->migration.node() != self->layout->sites[0].node;
    uint64_t size = loop_dynamic_batch(last + 1, taken, takers, self->size, is_remote);
    uint64_t first = take_from_root(self, size);
    struct loop_range batch = loop_range_from(BASE_MIN(first, last), size, last);
    pool->is_final = batch.end == last;
    loop_pool_fill(pool, self->loop.sequence, (struct loop_range){batch.begin + (first < last), batch.end});
    return first < last ? first : NONE_LEFT;
}

/* A thread leaves a loop only when it has run out, so a pool that has moved on to a later loop says that this
 * one has. */
static uint64_t draw_from_empty_pool(struct team_thread *self, struct loop_pool *pool, unsigned takers)
{
    uint64_t sequence = self->loop.sequence;
    uint64_t ticket;
    sync_lock_acquire(&pool->refill);
    if (!loop_pool_serve(pool, sequence, &ticket)) {
        uint64_t pooled = loop_pool_sequence(pool);
        bool over = pooled > sequence || (pooled == sequence && pool->is_final);
        ticket = over ? NONE_LEFT : refill(self, pool, takers);
    }
    sync_lock_release(&pool->refill);
    return ticket;
}

/* The first to find the pool empty refills it. The others wait at the group's own lock, where sleeping costs
 * no message. A thread that was summoned would be carried back to that, so it uses its own pool. */
uint64_t loop_counter_draw_pooled(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    uint64_t ticket;
    if (loop->pool && loop_pool_serve(loop->pool, self->loop.sequence, &ticket))
        return ticket;
    const struct team_layout *layout = self->layout;
    if (BASE_UNLIKELY(job_current) && job_current->migration.node() != layout->sites[self->site].node) {
        loop->pool = loop_pool_of(self);
        return draw_from_empty_pool(self, loop->pool, 1);
    }
    loop->pool =
        loop_pool_of(self->team->members[layout->groups[layout->seats[self->number].group].first_thread]);
    if (!job_current)
        return draw_from_empty_pool(self, loop->pool, self->quorum);
    sync_lock_acquire(&self->group->refill);
    ticket = draw_from_empty_pool(self, loop->pool, self->quorum);
    sync_lock_release(&self->group->refill);
    return ticket;
}
