/* Keeps the job's own descriptors out of the program's sight. At home, for a thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_DESCRIPTORS_H
#define OPENPOP_SYSCALL_DESCRIPTORS_H

#include "common/arch/syscall.h"

#include <stdbool.h>

bool syscall_descriptors_is_ours(int descriptor);
/* Changes a call that probes one of ours so that the descriptor seems closed. */
void syscall_descriptors_hide(long number, long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* Before dup2 or dup3: ends the job if the call would replace one of ours. */
void syscall_descriptors_check_target(int descriptor);
/* The path of an open file, or "". */
void syscall_descriptors_path(int descriptor, char *path, size_t size);
/* Makes the program's descriptor refer to `file`, and keeps its FD_CLOEXEC. */
void syscall_descriptors_replace(int descriptor, int file);
/* close_range(2), for all but ours. */
long syscall_descriptors_close(unsigned first, unsigned last, long flags);
/* One more than the program's highest descriptor, held between `least` and `most`. */
int syscall_descriptors_end(int least, int most);

/* Our descriptors have high numbers, and so enlarge the table. A child must not inherit that: given a large
 * count, select(2) reads its sets up to the table's end, and would overrun them. */

/* Closes ours in a fork's child. */
void syscall_descriptors_drop(void);
/* arch_syscall_unless, for an exec in a vfork's child. Its arguments must be private copies. */
long syscall_descriptors_exec(const _Atomic uint32_t *interrupted, long number,
                              const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
