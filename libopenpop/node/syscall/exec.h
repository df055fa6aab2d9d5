/* The program's exec. The process becomes `openpop rejoin`, which forms the job anew and then executes what
 * the program asked for. */
#ifndef OPENPOP_SYSCALL_EXEC_H
#define OPENPOP_SYSCALL_EXEC_H

#include "node/thread/thread.h"

/* For the first thread, with the job's descriptor. */
void syscall_exec_open(int descriptor);

/* execve or execveat. At home, for the thread's own SIGSYS handler. */
long syscall_exec(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* The program starts a child. Any thread. */
void syscall_exec_note_child(void);

#endif
