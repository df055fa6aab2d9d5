/* Makes one of the program's system calls on this node.
 *
 * The kernel does not fetch pages: it would fail, or return a short count. So it gets private copies of the
 * arguments. See transfer.h for the data of reads and writes. A call that is not in the table is made in
 * place, with memory pinned. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_BOUNCE_H
#define OPENPOP_CLUSTER_BOUNCE_H

#include "cluster/thread.h"
#include "os/raw.h"

/* These return the call's result, or OS_RAW_RESTART. */
long cluster_bounce(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);
/* For arguments that the kernel can use as they are. */
long cluster_bounce_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);
/* The same, for arguments that lead to the program's memory within `runs`. At home. */
long cluster_bounce_pinned(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS],
                           const struct dsm_run *runs, size_t count);

#endif
