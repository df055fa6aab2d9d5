/* The one signal handler, and so the door into the cluster library: page faults, system calls, the program's
 * own faults and its signals. */
#ifndef OPENPOP_ENTRY_TRAP_H
#define OPENPOP_ENTRY_TRAP_H

#include <signal.h>

void entry_trap(int signal, siginfo_t *info, void *interrupted);

#endif
