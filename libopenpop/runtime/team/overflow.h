/* Says why, when a worker's stack overflows; the process then dies of SIGSEGV as it would have. Does nothing
 * if the program handles that signal itself, or in a job, where faults belong to the shared memory. */
#ifndef OPENPOP_TEAM_OVERFLOW_H
#define OPENPOP_TEAM_OVERFLOW_H

#include <stdbool.h>
#include <stddef.h>

/* What the watch takes of the worker's stack. */
#define TEAM_OVERFLOW_ROOM ((size_t)128 << 10)

/* Any thread, before it creates a worker. False if workers are not to be watched. */
bool team_overflow_prepare(void);

/* For a new worker that has `stack_size` bytes beyond that room: calls function(argument) under the watch. */
void team_overflow_watch(void (*function)(void *), void *argument, size_t stack_size);

#endif
