/* The files of /proc/self whose text a job would change: `maps`, `stat`, `status`, `cmdline` and `environ`.
 * At home, for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_PROC_TEXT_H
#define OPENPOP_SYSCALL_PROC_TEXT_H

#include "node/syscall/scratch.h"

bool syscall_proc_text_differs(const char *name);
/* Reads the kernel's file of that name from `original`, and makes the program's version the whole contents of
 * `copy`. False if either fails. */
bool syscall_proc_text_write(struct syscall_scratch *scratch, const char *name, int original, int copy);

#endif
