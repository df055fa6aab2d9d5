/* The stacks of workers: their size, and a message when one overflows. Any thread.
 *
 * After the message the process dies of SIGSEGV, as it would have. There is no message if the program handles
 * that signal itself, or in a job, where the node library handles it. */
#ifndef OPENPOP_TEAM_STACK_H
#define OPENPOP_TEAM_STACK_H

#include <stdbool.h>
#include <stddef.h>

/* How much stack a worker has for the program's calls. `pooled` asks for libomp's default. */
size_t team_stack_size(bool pooled);
/* Replaces OMP_STACKSIZE for the workers that are created from now on. */
void team_stack_set_size(size_t size);

/* What a guarded worker needs on top of that size. */
#define TEAM_SIGNAL_STACK_SIZE ((size_t)128 << 10)

/* Call it before creating a worker. Returns false if overflows are not to be reported. */
bool team_stack_prepare_guard(void);
/* For that worker: calls function(argument), and reports if it needs more than `size` bytes. */
void team_stack_run_guarded(void (*function)(void *), void *argument, size_t size);

#endif
