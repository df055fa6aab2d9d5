/* Signals that the kernel has delivered to the node library, and that are still pending for the program:
 *   - the reserved signals, which the kernel cannot keep blocked;
 *   - real-time signals that arrived inside the library, and cannot be put back at the head of their queue;
 *   - a profiler's samples. The profiler may stop while their thread migrates home, and the kernel would then
 *     end the program.
 * At home, for a thread on its private stack. */
#ifndef OPENPOP_PROCESS_PENDING_H
#define OPENPOP_PROCESS_PENDING_H

#include "node/thread/thread.h"

#define PROCESS_RESERVED_SIGNALS                                                                             \
    (ARCH_SIGNAL_BIT(SIGBUS) | ARCH_SIGNAL_BIT(SIGSEGV) | ARCH_SIGNAL_BIT(SIGSYS))
/* The real-time signals, less the two that glibc keeps for itself. */
#define PROCESS_QUEUED_SIGNALS (~(ARCH_SIGNAL_BIT(34) - 1))

/* These two are for a signal handler, which may have interrupted any of the others. */

/* Holds a reserved signal. If it is for the process and this thread blocks it, another thread gets it. */
void process_pending_hold(struct thread *thread, const siginfo_t *info);
/* Holds a real-time signal. All of them must be blocked. False if there is no room. */
bool process_pending_queue(struct thread *thread, const siginfo_t *info);

/* Any thread: makes a standard signal pending for `thread`, and kicks it. */
void process_pending_post(struct thread *thread, const siginfo_t *info);

/* Which of `wanted` are pending for the thread. It takes over those that are pending for the process. */
uint64_t process_pending_among(struct thread *thread, uint64_t wanted);
/* Removes the first of them. */
bool process_pending_take(struct thread *thread, uint64_t wanted, siginfo_t *info);

/* A kick is a signal of the node library's own, which makes a thread look at its pending signals. */
bool process_pending_is_kick(const siginfo_t *info);
/* Sends the caller a kick that stays blocked until its next change of mask. */
void process_pending_kick_self(void);

/* rt_sigpending and rt_sigtimedwait. */
long process_pending_list(const struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
long process_pending_wait(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* Before rt_tgsigqueueinfo, whose siginfo does not show that the signal is for one thread. */
void process_pending_note_directed(const struct thread *sender, int32_t id, int signal);
/* Before signalfd, with the address of its mask. */
void process_pending_note_signalfd(long mask);

#endif
