/* Long dynamic loops whose chunks are so quick that the shared counter would be most of the cost. While its
 * chunks stay quick, a member takes tickets in batches, into a pool of its own.
 *
 * For a team of one group on one machine. `self` is the caller's own descriptor. */
#ifndef OPENPOP_WORK_STASH_H
#define OPENPOP_WORK_STASH_H

#include "team/team.h"
#include "work/pool.h"

/* After work_tickets_begin. */
void work_stash_begin(struct team_thread *self, uint64_t tickets);

/* False if the caller's own pool is empty. The last chunk is never there, so these are whole. */
static inline bool work_stash_take(struct team_thread *self, struct sched_range *range)
{
    uint64_t ticket;
    if (!work_pool_take(&self->pool, self->loop.sequence, &ticket))
        return false;
    range->begin = ticket * self->loop.chunk;
    range->end = range->begin + self->loop.chunk;
    return true;
}

/* A ticket from the counter, after work_stash_take has failed. UINT64_MAX once that has run out; go on with
 * work/steal.h. */
uint64_t work_stash_draw(struct team_thread *self);

#endif
