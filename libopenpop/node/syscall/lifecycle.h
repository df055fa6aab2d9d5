/* The system calls that start and end threads and processes. A child process never joins the job. At home,
 * for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_LIFECYCLE_H
#define OPENPOP_SYSCALL_LIFECYCLE_H

#include "node/thread/thread.h"

/* clone, clone3, fork or vfork. */
long syscall_clone(struct thread *thread, struct arch_context *context, long number,
                   const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* exit and exit_group. They return only if a signal must be handled first. */
long syscall_exit(struct thread *thread, int status);
long syscall_exit_group(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* kill and tgkill, which are THREAD_NOT_EMULATED unless they may end the program. */
long syscall_kill(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
