/* CPU time. The kernel at home counts only what ran there, so the other nodes' is added, as user time.
 * On the private stack, without the lock. */
#ifndef OPENPOP_CLUSTER_USAGE_H
#define OPENPOP_CLUSTER_USAGE_H

#include "cluster/thread.h"

void cluster_usage_open(void);

/* clock_gettime, getrusage or times, at home. */
long cluster_usage_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);
/* Before setitimer or timer_create: warns, once, that timers on CPU time miss the other nodes'. */
void cluster_usage_check_timer(long number, const long arguments[OS_RAW_ARGUMENTS]);
/* For a thread that ends, at home: its twins will serve the slot's next one. */
void cluster_usage_forget(struct cluster_thread *thread);

#endif
