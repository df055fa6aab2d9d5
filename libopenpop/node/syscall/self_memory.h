/* The program's access to its own memory through the kernel, which would stop at the first page that is
 * elsewhere: /proc/self/mem, process_vm_readv and process_vm_writev. At home, for the thread's own SIGSYS
 * handler. */
#ifndef OPENPOP_SYSCALL_SELF_MEMORY_H
#define OPENPOP_SYSCALL_SELF_MEMORY_H

#include "node/syscall/marshal.h"

/* Makes a call with data if it is one of those, and otherwise returns THREAD_NOT_EMULATED. */
long syscall_self_memory(struct syscall_copies *copies, long number);

#endif
