/* The program's futex calls. Each word is served by collective/futex.h or by the origin's kernel, according
 * to its memory, and one call may name words of both kinds. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_FUTEX_H
#define OPENPOP_SYSCALL_FUTEX_H

#include "node/thread/thread.h"

/* Newer than some libc's headers. */
enum {
    SYSCALL_FUTEX_WAITV = 449,
    SYSCALL_FUTEX_WAKE = 454,
    SYSCALL_FUTEX_WAIT = 455,
    SYSCALL_FUTEX_REQUEUE = 456,
};

/* futex(2). Returns THREAD_NOT_EMULATED if the thread must migrate home for it. */
long syscall_futex(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* One of the four above, at home. */
long syscall_futex2(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
