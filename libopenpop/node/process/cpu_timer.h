/* Timers and limits on CPU time. They stay the kernel's, which counts what runs at home. A helper thread adds
 * what runs elsewhere, at the pace of the kernel's own tick. At home, on the private stack. */
#ifndef OPENPOP_PROCESS_CPU_TIMER_H
#define OPENPOP_PROCESS_CPU_TIMER_H

#include "node/syscall/claims.h"

/* Before a thread leaves the origin. */
void process_cpu_timer_start(void);
/* For the calls on interval timers and POSIX timers, and clock_nanosleep. */
bool process_cpu_timer_claim(struct syscall_request *request);

#endif
