/* Inside task/: running other tasks while the current one waits. For the worker's thread alone. */
#ifndef OPENPOP_TASK_WAIT_H
#define OPENPOP_TASK_WAIT_H

#include "task/task.h"

/* Runs descendants of the current task, or sleeps, until over(subject). That must read with sequential
 * consistency, and another thread that makes it true must call task_pool_wake_seat. */
void task_wait_until(struct task_worker *worker, bool (*over)(const void *subject), const void *subject);

/* Runs one descendant of the current task, if one is at hand. */
bool task_wait_run_one(struct task_worker *worker);

#endif
