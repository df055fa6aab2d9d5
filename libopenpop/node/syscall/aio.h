/* The kernel's asynchronous input and output (io_setup and its kin), which would use the program's buffers
 * after the call. Here io_submit does each request before it returns, as the kernel's does for buffered
 * files, and queues its event. At home, for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_AIO_H
#define OPENPOP_SYSCALL_AIO_H

#include "node/thread/thread.h"

long syscall_aio(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
