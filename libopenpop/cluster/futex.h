/* Futexes on shared memory. The origin keeps the queue of sleepers.
 *
 * A sleeper joins the queue, and only then reads the word. A waker has written the word before it looks at
 * the queue. Shared memory is sequentially consistent between nodes, so one of them sees the other. For a
 * thread on its private stack, without the lock. */
#ifndef OPENPOP_CLUSTER_FUTEX_H
#define OPENPOP_CLUSTER_FUTEX_H

#include "cluster/thread.h"
#include "net/hub.h"

void cluster_futex_open(void);

/* Memory that a file or another process can reach is the origin's alone, and its futexes are the kernel's. */
bool cluster_futex_is_shared(uintptr_t address);

/* Returns what futex(2) does, or OS_RAW_RESTART. */
long cluster_futex_wait(struct cluster_thread *thread, uintptr_t address, uint32_t seen, uint32_t bits,
                        struct net_patience patience);
/* Returns how many it woke. Unless `counted`, it returns 0 and does not wait for the origin. */
long cluster_futex_wake(struct cluster_thread *thread, uintptr_t address, uint32_t count, uint32_t bits,
                        bool counted);

/* The same for a word in any memory. At home. */
void cluster_futex_wake_one(struct cluster_thread *thread, uintptr_t address);

/* futex(2). False if the call must be made by the origin's kernel, or by a thread that is at home. */
bool cluster_futex_call(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS], long *result);

#endif
