/* The HetProbe schedule, for schedule(runtime) loops that are neither ordered nor doacross. It divides the
 * loop's tickets, and puts each member's into that member's pool. They start one at a time from there, so
 * that others can steal them. While a member is absent, the others start its tickets before higher ones of
 * their own. `self` is the caller's own descriptor.
 *
 * The team keeps its state in the slot's TEAM_SLOT_HETPROBE memory. */
#ifndef OPENPOP_LOOP_HETPROBE_H
#define OPENPOP_LOOP_HETPROBE_H

#include "runtime/loop/pool.h"
#include "runtime/loop/state.h"

/* Every member calls this alike, with the loop's count, chunk, key and `iterations` set, and the method
 * LOOP_HETPROBE. Unless chunks must start in order, it has its record too. */
void loop_hetprobe_begin(struct team_thread *self, bool in_order);

/* A whole chunk from the caller's own pool. False if loop_hetprobe_next must decide, as it does for the
 * pool's last ticket. */
static inline bool loop_hetprobe_take(struct team_thread *self, struct loop_range *range)
{
    uint64_t ticket;
    if (!loop_pool_take_sparing(loop_pool_of(self), self->loop.sequence, 1, UINT64_MAX, &ticket))
        return false;
    atomic_store_explicit(&loop_pool_of(self)->served, ticket, memory_order_relaxed);
    loop_of(self)->probe.taken++;
    loop_of(self)->iterations += loop_of(self)->chunk;
    range->begin = ticket * loop_of(self)->chunk;
    range->end = range->begin + loop_of(self)->chunk;
    return true;
}

/* As loop_next. */
bool loop_hetprobe_next(struct team_thread *self, struct loop_range *range);

#endif
