/* System calls that programs make in hot loops. An intercepted call costs a signal, many times what these
 * take on Linux, so libc's functions for them lead here instead. Whatever is unusual still goes by way of the
 * signal, as does everything outside a job. On the program's stack. */
#ifndef OPENPOP_ENTRY_LIBC_H
#define OPENPOP_ENTRY_LIBC_H

#include <stdint.h>

/* On every node, before the program runs. `kernels` is the clock_gettime of the origin's vDSO, or 0. */
void entry_libc_open(uintptr_t kernels);

#endif
