/* The single construct. Every member of the team meets it; `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_SINGLE_H
#define OPENPOP_LOOP_SINGLE_H

#include "runtime/loop/site.h"

bool loop_single_across_nodes(struct team_thread *self);

/* True for one member: the first to come, though the origin's have a head start. */
static inline bool loop_single(struct team_thread *self)
{
    if (self->size == 1)
        return true;
    if (loop_spans_nodes(self))
        return loop_single_across_nodes(self);
    uint32_t before = self->singles_met++;
    /* The count is never behind a member, so it is higher if another came first. */
    return self->singles && atomic_load_explicit(self->singles, memory_order_relaxed) == before &&
           atomic_compare_exchange_strong_explicit(self->singles, &before, before + 1, memory_order_relaxed,
                                                   memory_order_relaxed);
}

/* A single whose thread has a pointer for the others, as with copyprivate. NULL for that thread, which goes
 * on to loop_single_send; the others wait for the pointer. */
static inline void *loop_single_receive(struct team_thread *self)
{
    loop_of(self)->slot = team_slot_take(self);
    return loop_single(self) ? NULL : team_slot_await_broadcast(self, loop_of(self)->slot);
}

static inline void loop_single_send(struct team_thread *self, void *message)
{
    team_slot_broadcast(self, loop_of(self)->slot, message);
}

#endif
