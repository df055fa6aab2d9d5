/* Signals that the kernel has handed over, and that wait here for the program. These are SIGBUS, SIGSEGV and
 * SIGSYS, which the kernel cannot keep blocked, and real-time signals that arrived inside this library, which
 * cannot be put back at the head of their queue. A profiler's signals wait here too: while their thread is
 * fetched home the profiler may stop, and the kernel would then end the program. At home, for a thread's own
 * slot, on its private stack. */
#ifndef OPENPOP_PROCESS_PENDING_H
#define OPENPOP_PROCESS_PENDING_H

#include "node/syscall/claims.h"

#define PROCESS_OUR_SIGNALS (ARCH_SIGNAL_BIT(SIGBUS) | ARCH_SIGNAL_BIT(SIGSEGV) | ARCH_SIGNAL_BIT(SIGSYS))
/* The real-time signals, less the two that glibc keeps for itself. */
#define PROCESS_QUEUED_SIGNALS (~(ARCH_SIGNAL_BIT(34) - 1))

/* These two are for a signal handler, which may have interrupted any of the others. */

/* One of ours. If it is for the process and this thread blocks it, another gets it. */
void process_pending_hold(struct thread *thread, const siginfo_t *info);
/* A real-time signal, with all of them blocked. False if there is no room. */
bool process_pending_queue(struct thread *thread, const siginfo_t *info);

/* Any thread: makes a standard signal wait for `thread`, and reminds it. */
void process_pending_post(struct thread *thread, const siginfo_t *info);

/* Which of `wanted` wait for the thread. The process's become its own. */
uint64_t process_pending_among(struct thread *thread, uint64_t wanted);
/* Removes the first of them. */
bool process_pending_take(struct thread *thread, uint64_t wanted, siginfo_t *info);

/* A signal of the library's own, which makes a thread look at what is pending. */
bool process_pending_is_reminder(const siginfo_t *info);
/* Sends one that stays blocked until the caller's next change of mask. */
void process_pending_remind_self(void);

/* For rt_sigpending, rt_sigtimedwait, rt_tgsigqueueinfo and signalfd. */
bool process_pending_claim(struct syscall_request *request);

#endif
