/* Making and ending threads and processes, at home. A child process never joins the job. */
#ifndef OPENPOP_PROCESS_PROCESS_H
#define OPENPOP_PROCESS_PROCESS_H

#include "node/process/thread.h"

/* clone, clone3, fork or vfork. */
long process_clone(struct process_thread *thread, struct arch_context *context, long number,
                   const long arguments[ARCH_RAW_ARGUMENTS]);
_Noreturn void process_end_thread(struct process_thread *thread, int status);

#endif
