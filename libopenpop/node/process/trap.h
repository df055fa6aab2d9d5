/* The one signal handler, and so the door into the cluster library: page faults, system calls, the program's
 * own faults and its signals. */
#ifndef OPENPOP_PROCESS_TRAP_H
#define OPENPOP_PROCESS_TRAP_H

#include <signal.h>

void process_trap(int signal, siginfo_t *info, void *interrupted);

#endif
