/* /proc/self as the program would see it without a job. The folders `fd`, `fdinfo` and `task` hide what is
 * ours. Each file of proc_text.h is replaced, when it is opened, by a memory file, which is written anew at
 * every read from its start. At home, for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_PROC_H
#define OPENPOP_SYSCALL_PROC_H

#include "node/syscall/marshal.h"

/* For each descriptor that the program has opened by name. Uses the thread's scratch area. */
void syscall_proc_opened(struct thread *thread, int descriptor);
/* A read of such a memory file. Any other call with data is THREAD_NOT_EMULATED. */
long syscall_proc_read(struct syscall_copies *copies, long number);
/* getdents64, which is THREAD_NOT_EMULATED outside those folders. */
long syscall_proc_list(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* Whether the id is that of a kernel thread of this process. */
bool syscall_proc_is_own_thread(int id);
/* Whether it is /proc/self/mem. */
bool syscall_proc_is_memory(int descriptor);

#endif
