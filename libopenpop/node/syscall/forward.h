/* Forwards one of the program's system calls to the origin's kernel.
 *
 * The kernel does not fetch pages: it would fail, or return a short count. So it gets private copies of the
 * arguments (marshal.h), or their pages are pinned (pin.h). transfer.h chooses between the two for the data
 * of reads and writes. At home, for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_FORWARD_H
#define OPENPOP_SYSCALL_FORWARD_H

#include "node/thread/thread.h"

/* Returns the call's result, or ARCH_SYSCALL_RESTART. */
long syscall_forward(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* The last step of every call that is made at home, forwarded or emulated. Returns the final result. */
long syscall_forward_finish(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                            long result);

#endif
