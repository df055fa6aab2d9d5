/* Replaces libc's functions for the system calls that programs make in hot loops. An intercepted call costs a
 * signal, which is many times what these calls take on Linux. Any thread, on the program's stack. */
#ifndef OPENPOP_ENTRY_LIBC_H
#define OPENPOP_ENTRY_LIBC_H

#include <stdbool.h>

/* Makes one of those calls. It still traps if it cannot be answered on this node, and outside a job. */
long entry_libc_call(long number, long a, long b, long c);

/* While the job starts. libc's own calls, as those of stdio, pass no exported name, so this puts jumps in its
 * code. Threads migrate at any instruction, so all nodes must do so, or none. False if the system forbids it.
 */
bool entry_libc_redirect(void);

#endif
