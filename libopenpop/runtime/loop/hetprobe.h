/* The HetProbe schedule, for schedule(runtime) loops whose chunks may start out of order. It supplies the
 * dispenser (loop/dispenser.h) with chunks that it pre-assigns to each member, by the speeds that it has
 * measured. A member that is free steals the chunks of one that is late.
 *
 * For a team of several. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_HETPROBE_H
#define OPENPOP_LOOP_HETPROBE_H

#include "runtime/loop/state.h"

/* Every member calls this alike, with the loop's record and the method LOOP_DISPENSED. The loop has at least
 * one chunk, and fewer than LOOP_DECIDED. */
void loop_hetprobe_begin(struct team_thread *self);

/* In place of loop_dispenser_draw. */
uint64_t loop_hetprobe_draw(struct team_thread *self);

#endif
