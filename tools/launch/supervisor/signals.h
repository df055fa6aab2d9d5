/* The supervisor's signals. Its caller takes it for the program, so it forwards each signal to the origin
 * unless the origin got its own copy, and it stops and ends as the origin does. For the main thread. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_SIGNALS_H
#define OPENPOP_LAUNCH_SUPERVISOR_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns a descriptor that is readable while a signal waits. All signals must be blocked. */
int supervisor_signals_open(bool is_for_child);

/* Takes one signal, if any waits. `origin` is 0 once it has ended. */
void supervisor_signals_forward(pid_t origin);

/* Call this while the origin is stopped. */
void supervisor_signals_follow_stop(void);

/* Exits or dies of a signal, so that the caller's waitpid gives `status`. */
_Noreturn void supervisor_signals_end_with(int status);

#endif
