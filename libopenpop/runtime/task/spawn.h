/* Making explicit tasks and waiting for them: what the fronts translate to. All tasks are tied.
 * A function that takes a worker is for that worker's thread alone. */
#ifndef OPENPOP_TASK_SPAWN_H
#define OPENPOP_TASK_SPAWN_H

#include "runtime/task/task.h"

enum task_access {
    TASK_IN,
    TASK_OUT,        /* and inout */
    TASK_MUTEX,      /* mutexinoutset: such tasks run in the order of their making */
    TASK_SET,        /* inoutset */
    TASK_ALL_MEMORY, /* omp_all_memory; the address does not matter */
};

struct task_dependence {
    const void *address;
    enum task_access access;
};

/* Read during the call only. An address may come more than once. Functions accept NULL for none. */
struct task_dependences {
    const struct task_dependence *items;
    size_t count;
};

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
/* Any thread, also one that the runtime does not know. */
void task_fulfill(struct task *task);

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

/* For detached tasks whose parent goes on before the event even if they are undeferred. These stand for
 * task_submit, task_wait_for and task_end, and later siblings depend on the task until the event. */
void task_submit_detached(struct task_worker *worker, struct task *task,
                          const struct task_dependences *dependences);
void task_await_and_precede(struct task_worker *worker, struct task *task,
                            const struct task_dependences *dependences);
void task_end_before_event(struct task_worker *worker, struct task *task);
/* After task_fulfill. A task whose children run as they are made runs those that had to wait for an event: it
 * has no reason to reach a taskwait. */
void task_run_released(struct task_worker *worker);

void task_wait_slowly(struct task_worker *worker, bool is_strict);

/* taskwait. A thread with nothing else to do runs any descendant, as libomp's do. */
static inline void task_wait(struct task_worker *worker)
{
    if (worker->current->has_deferred)
        task_wait_slowly(worker, false);
}

/* The same, but it runs only tasks that the wait needs. libgomp's programs may rely on that. */
static inline void task_wait_strictly(struct task_worker *worker)
{
    if (worker->current->has_deferred)
        task_wait_slowly(worker, true);
}

/* taskwait with dependences. */
void task_wait_for(struct task_worker *worker, const struct task_dependences *dependences);
void task_yield(struct task_worker *worker);

#endif
