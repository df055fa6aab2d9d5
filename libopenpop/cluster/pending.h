/* Signals that the kernel has handed over, and that wait here for the program. These are SIGBUS, SIGSEGV and
 * SIGSYS, which the kernel cannot keep blocked, and real-time signals that arrived inside this library, which
 * cannot be put back at the head of their queue. A profiler's signals wait here too: while their thread is
 * fetched home the profiler may stop, and the kernel would then end the program. At home, for a thread's own
 * slot, on its private stack. */
#ifndef OPENPOP_CLUSTER_PENDING_H
#define OPENPOP_CLUSTER_PENDING_H

#include "cluster/claims.h"

#define CLUSTER_OUR_SIGNALS (OS_SIGNAL_BIT(SIGBUS) | OS_SIGNAL_BIT(SIGSEGV) | OS_SIGNAL_BIT(SIGSYS))
/* The real-time signals, less the two that glibc keeps for itself. */
#define CLUSTER_QUEUED_SIGNALS (~(OS_SIGNAL_BIT(34) - 1))

/* These two are for a signal handler, which may have interrupted any of the others. */

/* One of ours. If it is for the process and this thread blocks it, another gets it. */
void cluster_pending_hold(struct cluster_thread *thread, const siginfo_t *info);
/* A real-time signal, with all of them blocked. False if there is no room. */
bool cluster_pending_queue(struct cluster_thread *thread, const siginfo_t *info);

/* Any thread: makes a standard signal wait for `thread`, and reminds it. */
void cluster_pending_post(struct cluster_thread *thread, const siginfo_t *info);

/* Which of `wanted` wait for the thread. The process's become its own. */
uint64_t cluster_pending_among(struct cluster_thread *thread, uint64_t wanted);
/* Removes the first of them. */
bool cluster_pending_take(struct cluster_thread *thread, uint64_t wanted, siginfo_t *info);

/* A signal of the library's own, which makes a thread look at what is pending. */
bool cluster_pending_is_reminder(const siginfo_t *info);
/* Sends one that stays blocked until the caller's next change of mask. */
void cluster_pending_remind_self(void);

/* For rt_sigpending, rt_sigtimedwait, rt_tgsigqueueinfo and signalfd. */
bool cluster_pending_claim(struct cluster_request *request);

#endif
