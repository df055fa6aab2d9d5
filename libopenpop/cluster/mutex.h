/* Priority-inheritance futexes. The kernel cannot use a word in shared memory, so while threads wait for one
 * it has a proxy in private memory that names the same owner. The kernel then queues the waiters, lends their
 * priority and finds deadlocks, as futex(2) says. At home, on the private stack. */
#ifndef OPENPOP_CLUSTER_MUTEX_H
#define OPENPOP_CLUSTER_MUTEX_H

#include "cluster/thread.h"
#include "net/hub.h"

/* For a key of cluster/futex.h. Without `patience` it only tries. Returns 0, -errno or OS_RAW_RESTART. */
long cluster_mutex_lock(struct cluster_thread *thread, uintptr_t key, const struct net_patience *patience);
/* These are for shared memory only. */
long cluster_mutex_unlock(struct cluster_thread *thread, uintptr_t key);
/* Unlocks it for an owner that ends. */
void cluster_mutex_abandon(struct cluster_thread *thread, uintptr_t key);

#endif
