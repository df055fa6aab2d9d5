/* Priority-inheritance futexes. The kernel cannot use a word in shared memory. So while threads wait for one,
 * it has a shadow word in private memory that names the same owner. The kernel then queues the waiters, lends
 * their priority and finds deadlocks, as futex(2) says. At home, on the private stack. */
#ifndef OPENPOP_COLLECTIVE_PI_FUTEX_H
#define OPENPOP_COLLECTIVE_PI_FUTEX_H

#include "node/thread/thread.h"
#include "node/transport/progress.h"

/* For a key of collective/futex.h. Without `patience` it only tries. Returns 0, -errno or
 * ARCH_SYSCALL_RESTART.
 */
long collective_pi_futex_lock(struct thread *thread, uintptr_t key,
                              const struct transport_wait_limits *patience);
/* These are for shared memory only. */
long collective_pi_futex_unlock(struct thread *thread, uintptr_t key);
/* Unlocks it for an owner that ends. */
void collective_pi_futex_abandon(struct thread *thread, uintptr_t key);

#endif
