/* The numbers 0, 1, 2, ... of a loop's chunks, each for one member of the team. A member's tickets rise.
 * `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_COUNTER_H
#define OPENPOP_LOOP_COUNTER_H

#include "runtime/loop/state.h"

/* Where the team's counter is. */
enum loop_source {
    LOOP_FROM_SLOT,
    LOOP_FROM_ORIGIN, /* for a team on several nodes */
};

/* Every member calls this once in a loop that has tickets. */
void loop_counter_begin(struct team_thread *self);

/* Straight from the counter. When none are left, one past the last or higher, up to UINT64_MAX. Draw until
 * then before the next loop, unless a barrier comes first. */
uint64_t loop_counter_draw(struct team_thread *self);

/* In place of that, for a dynamic loop in a team of several groups: from the pool of the group's first
 * member, which takes batches from the counter. UINT64_MAX once the counter has run out; go on with
 * loop/steal.h. */
uint64_t loop_counter_draw_pooled(struct team_thread *self);

#endif
