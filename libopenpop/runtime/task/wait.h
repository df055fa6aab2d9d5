/* Waiting for tasks, and running others meanwhile. For the worker's thread alone. */
#ifndef OPENPOP_TASK_WAIT_H
#define OPENPOP_TASK_WAIT_H

#include "runtime/task/search.h"

/* Runs tasks in the scope, or sleeps, until over(subject). That must read with sequential consistency, and
 * another thread that makes it true must call task_pool_wake_slot. */
void task_wait_until(struct task_worker *worker, enum task_scope scope, bool (*over)(const void *subject),
                     const void *subject);

/* Runs one task in the scope, if one is at hand. */
bool task_wait_run_one(struct task_worker *worker, enum task_scope scope);

void task_wait_slowly(struct task_worker *worker, bool is_strict);

/* taskwait. A thread with nothing else to do runs any descendant, as libomp's do. */
static inline void task_wait(struct task_worker *worker)
{
    if (worker->current->has_deferred)
        task_wait_slowly(worker, false);
}

/* The same, but it runs only tasks that the wait needs. Programs written for libgomp may rely on that. */
static inline void task_wait_strictly(struct task_worker *worker)
{
    if (worker->current->has_deferred)
        task_wait_slowly(worker, true);
}

/* Waits for the tasks of the innermost taskgroup and their descendants, and then closes that group. */
void task_group_end(struct task_worker *worker);

void task_yield(struct task_worker *worker);

#endif
