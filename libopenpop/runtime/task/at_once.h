/* Running a task as it is created, because the pool has enough queued. Nearly all fine tasks go this way,
 * so the test is inline. For the worker's thread alone. */
#ifndef OPENPOP_TASK_AT_ONCE_H
#define OPENPOP_TASK_AT_ONCE_H

#include "runtime/task/finish.h"
#include "runtime/task/grain.h"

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

/* Whether to defer the next child of the current task, if that child has no priority. */
static inline enum task_demand task_demand(struct task_worker *worker)
{
    if (worker->current->flags & TASK_INHERITED)
        return TASK_UNDEFERRED;
    struct task_slot *slot = worker->slot;
    if (BASE_UNLIKELY(!slot))
        return TASK_WANTED;
    if (BASE_UNLIKELY(worker->nesting >= TASK_MAX_NESTING))
        return task_children_outstanding(worker->current) >= slot->cutoff ? TASK_SURPLUS : TASK_WANTED;
    if (task_grain_keeps(slot, worker->current) && slot->phase == worker->phase &&
        atomic_load_explicit(&slot->throttled, memory_order_relaxed) == worker->current)
        return TASK_KEPT;
    int64_t cutoff = worker->nesting >= TASK_RECURSIVE_NESTING ? slot->recursive_cutoff : slot->cutoff;
    return task_deque_length(&slot->deque) >= cutoff ? TASK_SURPLUS : TASK_WANTED;
}

/* Whether a task without unmet dependences or priority runs at once. If not, task_spawn decides. */
static inline bool task_is_due(struct task_worker *worker, bool deferrable)
{
    return !atomic_load_explicit(&task_any_cancellation, memory_order_relaxed) &&
           (!deferrable || task_demand(worker) != TASK_WANTED);
}

/* Runs body(data) as an undeferred child of the current task. `flags` may hold TASK_FINAL. It reuses a
 * frame, which is a task block that has never had a deferred child, so most fields need no writing. */
static inline void task_run_at_once(struct task_worker *worker, void (*body)(void *), void *data,
                                    unsigned flags)
{
    if (BASE_UNLIKELY(!worker->frames))
        task_add_frame(worker);
    struct task *task = worker->frames;
    worker->frames = task->next;
    task_inherit(task, worker->current, flags);
    task_enter(worker, task);
    body(data);
    task_leave(worker, task->parent);
    if (BASE_UNLIKELY(task->has_deferred)) {
        task_retire(worker, task);
        return;
    }
    task->next = worker->frames;
    worker->frames = task;
}

#endif
