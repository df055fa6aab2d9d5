/* Long dynamic loops whose chunks are so quick that the shared counter would be most of the cost. While its
 * chunks stay quick, a member takes tickets in batches, into a pool of its own.
 *
 * For a team of one group on one machine. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_LOCAL_BATCH_H
#define OPENPOP_LOOP_LOCAL_BATCH_H

#include "runtime/loop/pool.h"
#include "runtime/loop/state.h"

/* After loop_counter_begin. */
void loop_local_batch_begin(struct team_thread *self, uint64_t tickets);

/* False if the caller's own pool is empty. The last chunk is never there, so these are whole. */
static inline bool loop_local_batch_take(struct team_thread *self, struct loop_range *range)
{
    uint64_t ticket;
    if (!loop_pool_take(loop_pool_of(self), self->loop.sequence, &ticket))
        return false;
    range->begin = ticket * loop_of(self)->chunk;
    range->end = range->begin + loop_of(self)->chunk;
    return true;
}

/* A ticket from the counter, after loop_local_batch_take has failed. UINT64_MAX once that has run out; go on
 * with loop/steal.h. */
uint64_t loop_local_batch_draw(struct team_thread *self);

#endif
