/* What the device constructs and routines have in common. Any thread. */
#ifndef OPENPOP_ABI_GOMP_TARGET_H
#define OPENPOP_ABI_GOMP_TARGET_H

#include "runtime/task/spawn.h"

/* Runs a new target task after its dependences, which may be NULL: perhaps later if `nowait`, and otherwise
 * before this returns. */
void gomp_target_start(struct task_worker *worker, struct task *task, void **depend, bool nowait);

#endif
