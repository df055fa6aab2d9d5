/* /proc/self as the program would see it without a job. The folders `fd`, `fdinfo` and `task` hide what is
 * ours. Each file of proc_text.h is replaced, when it is opened, by a memory file, which is written anew at
 * every read from its start. At home, for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_PROC_H
#define OPENPOP_SYSCALL_PROC_H

#include "node/syscall/claims.h"
#include "node/syscall/marshal.h"

/* For each descriptor that the program has opened by name. Uses the thread's scratch area. */
void syscall_proc_opened(struct thread *thread, int descriptor);
/* Makes a call with data, if it reads such a memory file. */
bool syscall_proc_read(struct syscall_copies *copies, long number, long *result);
/* Claims getdents64 on those folders. */
bool syscall_proc_list(struct syscall_request *request);
/* Whether it is /proc/self/mem. */
bool syscall_proc_is_memory(int descriptor);

#endif
