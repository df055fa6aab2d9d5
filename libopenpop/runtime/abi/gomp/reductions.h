/* GCC's task reductions. The compiled code initialises and combines the private copies; we give it a zeroed
 * chunk for each member, and tell a task where its thread's copy is. `words` is the compiler's descriptor,
 * and `self` the caller's own thread. */
#ifndef OPENPOP_ABI_GOMP_REDUCTIONS_H
#define OPENPOP_ABI_GOMP_REDUCTIONS_H

#include "runtime/team/team.h"

/* For a loop, sections or scope: every member calls it with its own descriptor. It takes a slot, so call it
 * before beginning the loop. The compiled code ends it with GOMP_workshare_task_reduction_unregister. */
void gomp_reductions_share(struct team_thread *self, uintptr_t *words);

/* For the current task's innermost group. */
void gomp_reductions_register(struct team_thread *self, uintptr_t *words);

/* Tells the code of a taskloop that made no task that there is nothing to combine. */
void gomp_reductions_skip(uintptr_t *words);

#endif
