/* Timers and limits on CPU time. The kernel keeps them, but counts only what runs at home. A helper thread
 * adds the time on other nodes, about as often as the kernel's tick. At home, on the private stack. */
#ifndef OPENPOP_PROCESS_CPU_TIMER_H
#define OPENPOP_PROCESS_CPU_TIMER_H

#include "node/thread/thread.h"

/* Starts the helper, unless it runs already. Call before a thread leaves the origin. */
void process_cpu_timer_start(void);
/* The calls on interval timers and POSIX timers. THREAD_NOT_EMULATED unless the clock is a CPU clock. */
long process_cpu_timer_call(const struct thread *thread, long number,
                            const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* The same for clock_nanosleep. */
long process_cpu_timer_sleep(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
