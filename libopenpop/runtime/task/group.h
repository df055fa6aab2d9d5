/* Taskgroups and their cancellation. A function that takes a worker is for that worker's thread alone. */
#ifndef OPENPOP_TASK_GROUP_H
#define OPENPOP_TASK_GROUP_H

#include "runtime/task/task.h"

struct task_group {
    struct task_count count; /* of the owner's children in this group whose subtrees are not complete */
    struct task *owner;
    struct task_group *outer;
    _Atomic bool cancelled;
    /* Opened for the task reductions of another construct. Cancellation passes through to the outer group. */
    bool transparent;
    /* The front's record of the group's task reductions, and an address by which it knows its own records. */
    void *reductions;
    const void *reductions_format;
    void (*abandon)(void *abandoned); /* for task_group_abandon to call; may be NULL */
    void *abandoned;
};

/* Becomes the current task's innermost group. */
struct task_group *task_group_begin(struct task_worker *worker, bool transparent);

/* Closes the task's groups inside `kept`, which may be NULL, once its descendants are complete. At a barrier
 * of a cancelled region, GCC's code jumps past the ends of the groups that it is in. */
void task_group_abandon(struct task *task, const struct task_group *kept);

/* Cancels the current task's innermost taskgroup, if there is one: its tasks that have not begun are
 * discarded. The caller checks OMP_CANCELLATION. */
void task_group_cancel(struct task_worker *worker);

static inline bool task_group_cancelled(const struct task_group *group)
{
    while (group && group->transparent)
        group = group->outer;
    return group && atomic_load_explicit(&group->cancelled, memory_order_relaxed);
}

/* Set for good by the first cancellation, so that other programs pay one load. */
extern _Atomic bool task_any_cancellation __attribute__((visibility("hidden")));

bool task_is_cancelled_slowly(const struct task_worker *worker, const struct task *task);

/* Whether the task's innermost taskgroup or its parallel region is cancelled. */
static inline bool task_is_cancelled(const struct task_worker *worker, const struct task *task)
{
    return BASE_UNLIKELY(atomic_load_explicit(&task_any_cancellation, memory_order_relaxed)) &&
           task_is_cancelled_slowly(worker, task);
}

static inline bool task_cancelled(const struct task_worker *worker)
{
    return task_is_cancelled(worker, worker->current);
}

#endif
