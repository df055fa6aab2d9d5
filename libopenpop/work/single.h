/* The single construct. Every member of the team meets it; `self` is the caller's own descriptor. */
#ifndef OPENPOP_WORK_SINGLE_H
#define OPENPOP_WORK_SINGLE_H

#include "team/team.h"

/* True for one member: the first to come, among those on thread 0's node. */
static inline bool work_single(struct team_thread *self)
{
    if (self->size == 1)
        return true;
    uint32_t before = self->singles_met++;
    /* The count is never behind a member, so it is higher if another came first. */
    return self->singles && atomic_load_explicit(self->singles, memory_order_relaxed) == before &&
           atomic_compare_exchange_strong_explicit(self->singles, &before, before + 1, memory_order_relaxed,
                                                   memory_order_relaxed);
}

/* A single whose thread has a pointer for the others, as with copyprivate. NULL for that thread, which goes
 * on to work_single_send; the others wait for the pointer. */
static inline void *work_single_receive(struct team_thread *self)
{
    self->loop.slot = team_slot_take(self);
    return team_slot_claim(self->loop.slot) ? NULL : team_slot_receive(self->loop.slot);
}

static inline void work_single_send(struct team_thread *self, void *message)
{
    team_slot_send(self->loop.slot, message);
}

#endif
