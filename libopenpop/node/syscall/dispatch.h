/* Where each of the program's system calls arrives. Nearly all are made at home, so the program has one set
 * of descriptors, one process id and one file system. A call is either emulated, or forwarded to the kernel
 * (forward.h). For a thread on its private stack, without the lock. */
#ifndef OPENPOP_SYSCALL_DISPATCH_H
#define OPENPOP_SYSCALL_DISPATCH_H

#include "node/thread/thread.h"

/* For the thread's own SIGSYS handler. */
void syscall_dispatch(struct thread *thread, struct arch_context *context);
/* The few calls that any node can answer by itself. Others are THREAD_NOT_EMULATED. */
long syscall_dispatch_anywhere(struct thread *thread, long number,
                               const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* Outside the handler, for a call that needs no registers and changes no signal mask. THREAD_NOT_EMULATED
 * unless the thread works at the origin. */
long syscall_dispatch_untrapped(struct thread *thread, long number, long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
