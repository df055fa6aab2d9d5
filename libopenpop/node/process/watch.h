/* Looks in on the team's threads while they compute: to pass on a summons, and to make one that spins in the
 * program's code yield to the thread that it is waiting for.
 *
 * The tick is a timer on the thread's CPU time, so it never interrupts a call that blocks. A faster timer
 * runs only while threads share a CPU, and is stopped before any such call. Both send SIGSEGV, which is never
 * blocked. Each call is for a thread's own slot, on its private stack. */
#ifndef OPENPOP_PROCESS_WATCH_H
#define OPENPOP_PROCESS_WATCH_H

#include "node/thread/thread.h"

/* After a thread has enlisted or arrived. */
void process_watch_begin(struct thread *thread);
/* Before a call that may block. */
void process_watch_rest(struct thread *thread);
/* As the thread returns to the program's code. */
void process_watch_resume(struct thread *thread);
void process_watch_end(struct thread *thread);

bool process_watch_sent(const siginfo_t *info);
void process_watch_look(struct thread *thread, const siginfo_t *info, const struct arch_context *context);
/* True if a snare raised the signal. The thread has then passed it, and has yielded if it was spinning. */
bool process_watch_snared(struct thread *thread, const siginfo_t *info, struct arch_context *context);

#endif
