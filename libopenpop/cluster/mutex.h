/* The kernel's part in mutexes whose word names the owner: priority-inheritance and robust ones. They exclude
 * and report as futex(2) and set_robust_list(2) say, but no priority is lent. At home, on the private stack.
 */
#ifndef OPENPOP_CLUSTER_MUTEX_H
#define OPENPOP_CLUSTER_MUTEX_H

#include "cluster/thread.h"
#include "net/hub.h"

/* For a word in shared memory. Without `patience` it only tries. Returns 0, -errno or OS_RAW_RESTART. */
long cluster_mutex_lock(struct cluster_thread *thread, uintptr_t address,
                        const struct net_patience *patience);
long cluster_mutex_unlock(struct cluster_thread *thread, uintptr_t address);

/* For a thread that ends: marks the robust mutexes that it holds, which the kernel might not reach. */
void cluster_mutex_abandon_all(struct cluster_thread *thread);

#endif
