/* The node library's one signal handler. Page faults, intercepted system calls, timer ticks and the program's
 * own signals all arrive here, on the thread's private stack. */
#ifndef OPENPOP_ENTRY_TRAP_H
#define OPENPOP_ENTRY_TRAP_H

#include <signal.h>

void entry_trap(int signal, siginfo_t *info, void *interrupted);

#endif
