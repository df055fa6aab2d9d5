/* Making and ending threads and processes, at home. A child process never joins the job. */
#ifndef OPENPOP_SYSCALL_CLONE_H
#define OPENPOP_SYSCALL_CLONE_H

#include "node/thread/thread.h"

/* clone, clone3, fork or vfork. */
long syscall_clone(struct thread *thread, struct arch_context *context, long number,
                   const long arguments[ARCH_RAW_ARGUMENTS]);
_Noreturn void syscall_clone_exit(struct thread *thread, int status);

#endif
