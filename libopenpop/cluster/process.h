/* Making and ending threads and processes, at home. A child process never joins the job. */
#ifndef OPENPOP_CLUSTER_PROCESS_H
#define OPENPOP_CLUSTER_PROCESS_H

#include "cluster/thread.h"

/* clone, clone3, fork or vfork. */
long cluster_process_clone(struct cluster_thread *thread, struct os_context *context, long number,
                           const long arguments[OS_RAW_ARGUMENTS]);
_Noreturn void cluster_process_end_thread(struct cluster_thread *thread, int status);

#endif
