/* Every system call of the program's comes here. Nearly all are made at home, so the program has one set of
 * descriptors, one process id and one file system. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_DISPATCH_H
#define OPENPOP_SYSCALL_DISPATCH_H

#include "node/syscall/claims.h"

void syscall_dispatch(struct thread *thread, struct arch_context *context);
/* For a call that stands for part of another. Returns its result, or ARCH_RAW_RESTART. */
long syscall_at_home(struct syscall_request *request);

#endif
