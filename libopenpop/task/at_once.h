/* Running a task as it is made, because the pool does not need it. Nearly all fine tasks go this way, so the
 * test is inline. For the worker's thread alone. */
#ifndef OPENPOP_TASK_AT_ONCE_H
#define OPENPOP_TASK_AT_ONCE_H

#include "task/finish.h"
#include "task/grain.h"

/* This deep on a thread's stack, tasks count as recursive. */
#define TASK_RECURSIVE_NESTING 3
/* This deep, only a parent with many children runs one at once: a chain of tasks must not overflow the stack.
 */
#define TASK_MAX_NESTING 64

enum task_demand {
    TASK_WANTED,
    TASK_SURPLUS,
    TASK_UNDEFERRED,
    TASK_KEPT, /* see task/grain.h */
};

/* What the pool makes of another child of the current task, without a priority. */
static inline enum task_demand task_demand(struct task_worker *worker)
{
    if (worker->current->flags & TASK_INHERITED)
        return TASK_UNDEFERRED;
    struct task_seat *seat = worker->seat;
    if (BASE_UNLIKELY(!seat))
        return TASK_WANTED;
    if (BASE_UNLIKELY(worker->nesting >= TASK_MAX_NESTING))
        return task_children_outstanding(worker->current) >= seat->enough ? TASK_SURPLUS : TASK_WANTED;
    if (task_grain_keeps(seat, worker->current) && seat->warm_phase == worker->phase)
        return TASK_KEPT;
    int64_t enough = worker->nesting >= TASK_RECURSIVE_NESTING ? seat->enough_recursive : seat->enough;
    return task_deque_length(&seat->deque) >= enough ? TASK_SURPLUS : TASK_WANTED;
}

/* Whether a task without unmet dependences or priority runs at once. If not, task_spawn decides. */
static inline bool task_is_due(struct task_worker *worker, bool deferrable)
{
    return !atomic_load_explicit(&task_any_cancellation, memory_order_relaxed) &&
           (!deferrable || task_demand(worker) != TASK_WANTED);
}

/* Runs body(data) as an undeferred child of the current task. `flags` may hold TASK_FINAL. */
void task_run_at_once(struct task_worker *worker, void (*body)(void *), void *data, unsigned flags);

#endif
