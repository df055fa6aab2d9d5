/* Whether all members have reached a loop that pre-assigns chunks to each. Until they have, a member must
 * start an absent member's lower chunks before its own. Its own may wait for those, and then no thread
 * might be left to steal them.
 *
 * Each site reports to the first, which answers when all have. For a team of several. `self` is the
 * caller's own descriptor. */
#ifndef OPENPOP_LOOP_ARRIVAL_H
#define OPENPOP_LOOP_ARRIVAL_H

#include "runtime/loop/state.h"

/* Every member calls this once the loop has its sequence number. False if it has stopped waiting, and
 * absent members may have chunks. */
bool loop_arrival_await(struct team_thread *self);

static inline bool loop_has_arrived(const struct team_thread *self, const struct loop_pool *pool)
{
    return atomic_load(&pool->arrived) >= self->loop.sequence;
}

#endif
