/* Keeps the job's own descriptors out of the program's sight. At home, for a thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_DESCRIPTORS_H
#define OPENPOP_SYSCALL_DESCRIPTORS_H

#include "common/arch/raw.h"

#include <stdbool.h>

bool syscall_descriptors_is_ours(int descriptor);
/* close_range(2), for all but ours. */
long syscall_descriptors_close(unsigned first, unsigned last, long flags);
/* One more than the program's highest descriptor, held between `least` and `most`. */
int syscall_descriptors_end(int least, int most);

/* A child must not inherit the large table that ours need: select(2) reads its sets up to the table's end if
 * the count allows. */

/* Closes ours in a fork's child. */
void syscall_descriptors_drop(void);
/* arch_raw_call_unless, for an exec in a vfork's child. Its arguments must be private copies. */
long syscall_descriptors_exec(const _Atomic uint32_t *interrupted, long number,
                              const long arguments[ARCH_RAW_ARGUMENTS]);

#endif
