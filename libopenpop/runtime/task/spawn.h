/* Creating explicit tasks. All tasks are tied. A function that takes a worker is for that worker's thread
 * alone. */
#ifndef OPENPOP_TASK_SPAWN_H
#define OPENPOP_TASK_SPAWN_H

#include "runtime/task/task.h"

/* A child of the current task, which will call body(task->data). `data` points to `size` bytes with the given
 * alignment (a power of two) for the caller to fill. `flags` may hold TASK_FINAL and TASK_MUST_RUN. Hand the
 * task to task_submit, task_begin or task_discard, with the same task and group current. */
struct task *task_create(struct task_worker *worker, void (*body)(void *), size_t size, size_t alignment,
                         unsigned flags);
/* The task whose `data` this is, if that asked for no more alignment than TASK_DATA_ALIGNMENT. */
#define TASK_DATA_ALIGNMENT sizeof(struct task)
static inline struct task *task_of_data(void *data)
{
    return (struct task *)data - 1;
}

void task_discard(struct task_worker *worker, struct task *task);
/* Limited to OMP_MAX_TASK_PRIORITY. */
void task_set_priority(struct task *task, int priority);
/* The task will be complete only after task_fulfill too. An undeferred one holds up its parent until then. */
void task_detach(struct task_worker *worker, struct task *task);

/* Runs the task now or later, once its dependences are met. May run other tasks first, to bound memory. */
void task_submit(struct task_worker *worker, struct task *task, const struct task_dependences *dependences);

/* task_create and task_submit in one, for data that is plain bytes. It is copied only if the task is
 * deferred, so the body may see the caller's own. */
void task_spawn(struct task_worker *worker, void (*body)(void *), void *data, size_t size, size_t alignment,
                unsigned flags, const struct task_dependences *dependences);

/* An undeferred task: the caller runs the body between these. Call task_wait_for first if it has dependences.
 */
void task_begin(struct task_worker *worker, struct task *task);
void task_end(struct task_worker *worker, struct task *task);

/* In place of task_submit and task_wait_for, for a detached task whose parent goes on before the event
 * even if the task is undeferred. Later siblings depend on the task until the event. */
void task_submit_detached(struct task_worker *worker, struct task *task,
                          const struct task_dependences *dependences);
void task_await_and_precede(struct task_worker *worker, struct task *task,
                            const struct task_dependences *dependences);
/* Call after task_fulfill. A final task, or one outside any region, expects its children to have run and
 * so reaches no taskwait. This runs those that had to wait for the event. */
void task_run_released(struct task_worker *worker);

/* taskwait with dependences. */
void task_wait_for(struct task_worker *worker, const struct task_dependences *dependences);

#endif
