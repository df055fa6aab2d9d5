/* System calls that use the program's memory in place, with its pages pinned at the origin. At home, for the
 * thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_PIN_H
#define OPENPOP_SYSCALL_PIN_H

#include "node/thread/thread.h"

/* The pages that hold these bytes, which need not exist. */
struct coherence_run syscall_pin_run(uintptr_t start, size_t size);

/* These return the call's result, or ARCH_SYSCALL_RESTART. */

/* For a call that uses only memory within `runs`. */
long syscall_pin_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                      const struct coherence_run *runs, size_t count);
/* For a call that has no signature: pins whatever it might use. */
long syscall_pin_unknown(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* For the calls that ask where pages lie or move them, and a getrandom that is too large to copy. Any other
 * is THREAD_NOT_EMULATED. */
long syscall_pin_ranges(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
