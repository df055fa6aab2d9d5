/* Makes one of the program's system calls on this node.
 *
 * The kernel does not fetch pages: it would fail, or return a short count. So it gets private copies of the
 * arguments, and a call that blocks keeps no page from the other nodes. A call that is not in the table is
 * made in place, with the job paused and the pages around its arguments brought home. For the thread's own
 * SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_BOUNCE_H
#define OPENPOP_CLUSTER_BOUNCE_H

#include "cluster/thread.h"

/* Returns the call's result, or OS_RAW_RESTART. */
long cluster_bounce(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);
/* For a signal that has arrived: ends the job if it says that a call has kept it paused for too long. */
void cluster_bounce_check_overdue(const struct cluster_thread *thread, const siginfo_t *info);

#endif
