/* Every system call of the program's comes here. Nearly all are made at home, so the program has one set of
 * descriptors, one process id and one file system. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_SYSCALL_H
#define OPENPOP_CLUSTER_SYSCALL_H

#include "cluster/claims.h"

void cluster_syscall(struct cluster_thread *thread, struct os_context *context);
/* For a call that stands for part of another. Returns its result, or OS_RAW_RESTART. */
long cluster_syscall_at_home(struct cluster_request *request);

#endif
