/* Makes one of the program's system calls on this node.
 *
 * The kernel does not fetch pages: it would fail, or return a short count. So it gets private copies of the
 * arguments. See transfer.h for the data of reads and writes. A call that is not in the table is made in
 * place, with memory pinned. For the thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_FORWARD_H
#define OPENPOP_SYSCALL_FORWARD_H

#include "common/arch/raw.h"
#include "node/thread/thread.h"

/* These return the call's result, or ARCH_RAW_RESTART. */
long syscall_forward(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS]);
/* For arguments that lead to the program's memory within `runs`, which are pinned meanwhile. */
long syscall_forward_pinned(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS],
                            const struct coherence_run *runs, size_t count);

#endif
