/* Replaces libc's functions for the system calls that programs make in hot loops. An intercepted call costs a
 * signal, which is many times what these calls take on Linux. Any thread, on the program's stack. */
#ifndef OPENPOP_ENTRY_LIBC_H
#define OPENPOP_ENTRY_LIBC_H

/* Makes one of those calls. It still traps if it cannot be answered on this node, and outside a job. */
long entry_libc_call(long number, long a, long b, long c);

#endif
