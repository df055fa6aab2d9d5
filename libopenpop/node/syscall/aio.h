/* The kernel's asynchronous input and output (io_setup and its kin), which would use the program's buffers
 * after the call. Here io_submit does each request before it returns, as the kernel's does for buffered
 * files, and queues its event. At home, for the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_AIO_H
#define OPENPOP_SYSCALL_AIO_H

#include "node/syscall/claims.h"

bool syscall_aio_claim(struct syscall_request *request);

#endif
