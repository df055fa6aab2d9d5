#include "work/tickets.h"

#include "sched/batch.h"
#include "team/layout.h"
#include "work/loop.h"
#include "work/pool.h"

#define NONE_LEFT UINT64_MAX

static bool is_on_several_nodes(const struct team_thread *self)
{
    return self->size > 1 && self->layout->site_count > 1;
}

void work_tickets_begin(struct team_thread *self, bool may_pool)
{
    struct team_loop *loop = &self->loop;
    loop->sequence++;
    loop->tickets = (struct sched_range){0};
    loop->source = WORK_FROM_SLOT;
    if (is_on_several_nodes(self))
        loop->source = WORK_FROM_ORIGIN;
    else
        work_loop_slot(self);
    /* A guided loop's few chunks are worth a pool only where that saves messages. */
    loop->pooled =
        may_pool && self->size > 1 && self->layout->group_count > 1 && (!loop->guided || self->site != 0);
}

static uint64_t take_from_root(struct team_thread *self, uint64_t count)
{
    if (self->loop.source != WORK_FROM_ORIGIN)
        return atomic_fetch_add_explicit(&self->loop.slot->tickets, count, memory_order_relaxed);
    /* The child of a fork has left the job, and the rest of the loop to its parent. */
    if (!base_span)
        return NONE_LEFT;
    return base_span->claim(&self->layout->sites[0].shared->tickets, self->loop.sequence, count);
}

static uint64_t batch_size(const struct team_thread *self, uint64_t taken)
{
    const struct team_loop *loop = &self->loop;
    if (loop->guided)
        return sched_guided_batch(self->quorum, self->site != 0);
    return sched_dynamic_batch(sched_dynamic_tickets(loop->count, loop->chunk), taken, self->quorum,
                               self->size, self->site != 0);
}

/* Under the pool's lock. Keeps the batch's first ticket for the caller. */
static uint64_t refill(struct team_thread *self, struct team_pool *pool, bool same_loop)
{
    uint64_t size = batch_size(self, same_loop ? work_pool_end(pool) : 0);
    uint64_t first = take_from_root(self, size);
    /* A guided loop has fewer; the excess gives no chunk. */
    uint64_t tickets = sched_dynamic_tickets(self->loop.count, self->loop.chunk);
    struct sched_range batch = sched_range_from(BASE_MIN(first, tickets), size, tickets);
    pool->drained = batch.end == tickets;
    work_pool_fill(pool, self->loop.sequence,
                   (struct sched_range){batch.begin + (first < tickets), batch.end});
    return first < tickets ? first : NONE_LEFT;
}

/* The first to find the pool empty refills it, while the others wait for the lock. A thread leaves a loop
 * only when it has run out, so a pool that has moved on to a later loop says that this one has. */
static uint64_t draw_from_empty_pool(struct team_thread *self, struct team_pool *pool)
{
    uint64_t sequence = self->loop.sequence;
    uint64_t ticket;
    sync_lock_acquire(&pool->refill);
    if (!work_pool_take(pool, sequence, &ticket)) {
        uint64_t pooled = atomic_load_explicit(&pool->sequence, memory_order_relaxed);
        bool over = pooled > sequence || (pooled == sequence && pool->drained);
        ticket = over ? NONE_LEFT : refill(self, pool, pooled == sequence);
    }
    sync_lock_release(&pool->refill);
    return ticket;
}

/* A thread that was summoned would be carried back to its group's pool for every ticket. So it visits once
 * more, lest tickets be left there, and keeps a batch of its own until the next barrier seats it anew. */
static bool is_displaced(struct team_thread *self, struct team_pool *pool)
{
    struct team_loop *loop = &self->loop;
    if (loop->displaced_phase == self->phase)
        return true;
    if (base_span->node() == self->layout->sites[self->site].node)
        return false;
    loop->displaced_phase = self->phase;
    sync_lock_acquire(&pool->refill);
    loop->tickets = work_pool_take_rest(pool, loop->sequence);
    sync_lock_release(&pool->refill);
    return true;
}

static uint64_t draw_alone(struct team_thread *self)
{
    struct team_loop *loop = &self->loop;
    if (loop->tickets.begin == loop->tickets.end) {
        uint64_t tickets = sched_dynamic_tickets(loop->count, loop->chunk);
        bool remote = loop->source != WORK_FROM_ORIGIN || base_span->node() != self->layout->sites[0].node;
        uint64_t size =
            loop->guided ? 1 : sched_dynamic_batch(tickets, loop->tickets.end, 1, self->size, remote);
        uint64_t first = take_from_root(self, size);
        loop->tickets = sched_range_from(BASE_MIN(first, tickets), size, tickets);
    }
    return loop->tickets.begin < loop->tickets.end ? loop->tickets.begin++ : NONE_LEFT;
}

uint64_t work_tickets_draw(struct team_thread *self)
{
    if (!self->loop.pooled)
        return take_from_root(self, 1);
    struct team_pool *pool = &self->group->pool;
    if (BASE_UNLIKELY(base_span) && is_displaced(self, pool))
        return draw_alone(self);
    uint64_t ticket;
    return work_pool_take(pool, self->loop.sequence, &ticket) ? ticket : draw_from_empty_pool(self, pool);
}
