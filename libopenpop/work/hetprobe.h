/* The HetProbe schedule, for schedule(runtime) loops that are neither ordered nor doacross. `self` is the
 * caller's own descriptor.
 *
 * A thread may keep state in self->loop.hetprobe, and the team in the slot's TEAM_SLOT_HETPROBE memory. */
#ifndef OPENPOP_WORK_HETPROBE_H
#define OPENPOP_WORK_HETPROBE_H

#include "team/team.h"

/* Every member calls this, with the loop's count, chunk (0 if none) and `monotonic` set, and the method
 * WORK_HETPROBE. `key` names the loop in the program. */
void work_hetprobe_begin(struct team_thread *self, const void *key);

/* As work_loop_next. */
bool work_hetprobe_next(struct team_thread *self, struct sched_range *range);

#endif
