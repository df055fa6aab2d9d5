/* Robust mutexes. The kernel walks a thread's list of them when the thread ends, but cannot fetch the list's
 * pages. For a thread at home, on its private stack. */
#ifndef OPENPOP_PROCESS_ROBUST_H
#define OPENPOP_PROCESS_ROBUST_H

#include "node/thread/thread.h"

/* set_robust_list and get_robust_list. */
long process_robust_set(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
long process_robust_get(const struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* Other processes must learn of the owner's death even if the program is killed. So before a thread migrates,
 * the kernel gets a private list of the mutexes that other processes can reach. Only the origin has their
 * memory, so the list stays right until the thread runs the program's code at home again, and resumes. */
void process_robust_depart(struct thread *thread);
void process_robust_resume(struct thread *thread);

/* Looks at the thread's list. Returns whether any thread has been seen to hold a mutex that other processes
 * can reach. */
bool process_robust_sample(struct thread *thread);

/* For a thread that may be about to end the program. If any thread holds a mutex that other processes can
 * reach, brings the pages of all lists home, and returns true. The job is then paused until space_end. */
bool process_robust_gather(struct thread *thread);

/* For a thread that ends: marks the mutexes that it holds. */
void process_robust_abandon(struct thread *thread);

#endif
