/* Inside task/: running other tasks while the current one waits. For the worker's thread alone. */
#ifndef OPENPOP_TASK_WAIT_H
#define OPENPOP_TASK_WAIT_H

#include "runtime/task/search.h"

/* Runs tasks in the scope, or sleeps, until over(subject). That must read with sequential consistency, and
 * another thread that makes it true must call task_pool_wake_slot. */
void task_wait_until(struct task_worker *worker, enum task_scope scope, bool (*over)(const void *subject),
                     const void *subject);

/* The same for a taskwait or a taskgroup's end. The worker need not have a slot if the wait is over. */
void task_wait_for_all(struct task_worker *worker, enum task_scope scope, bool (*over)(const void *subject),
                       const void *subject);

/* Runs one task in the scope, if one is at hand. */
bool task_wait_run_one(struct task_worker *worker, enum task_scope scope);

#endif
