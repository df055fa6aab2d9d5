/* The turn of an ordered loop, which passes from chunk to chunk. In a long loop on one machine,
 * neighbouring chunks wait on different cache lines, so passing the turn disturbs only the next thread.
 * `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_ORDERED_H
#define OPENPOP_LOOP_ORDERED_H

#include "runtime/loop/state.h"

/* Every member calls this once the loop has its schedule and its slot. */
void loop_ordered_begin(struct team_thread *self);

/* Around each of the caller's chunks. */
void loop_ordered_begin_chunk(struct team_thread *self, struct loop_range chunk);
void loop_ordered_end_chunk(struct team_thread *self);

/* Around an ordered region; an iteration has one at most. */
void loop_ordered_enter(struct team_thread *self);
void loop_ordered_leave(struct team_thread *self);

#endif
