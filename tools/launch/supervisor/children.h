/* The node processes that a supervisor has forked. With `-n` child N is node N. Across machines each
 * supervisor has one child, number 0. For the main thread. A failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_CHILDREN_H
#define OPENPOP_LAUNCH_SUPERVISOR_CHILDREN_H

#include <sys/types.h>

#include "common/job/job.h"
#include "tools/launch/supervisor/exit.h"

/* 0 for a child that has not started or has been reaped. */
extern pid_t supervisor_children[JOB_MAX_NODES];

/* Returns true in the child, which has the signal mask and dispositions that the command started with, and
 * dies with the supervisor. In the supervisor all signals stay blocked from the first call on. */
bool supervisor_child_fork(unsigned child);

/* The same in the origin's process, during a handover on `link`. The new process is the supervisor's child.
 */
bool supervisor_child_fork_sibling(int link, unsigned child);

/* Records that waitpid has returned the final `status` of this child, which was that node. */
struct supervisor_exit supervisor_child_reaped(unsigned child, unsigned node, int status);

/* Kills and reaps those that are left. */
void supervisor_children_kill(void);

#endif
