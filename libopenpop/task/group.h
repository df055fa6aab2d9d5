/* Taskgroups and their cancellation. A function that takes a worker is for that worker's thread alone. */
#ifndef OPENPOP_TASK_GROUP_H
#define OPENPOP_TASK_GROUP_H

#include "task/task.h"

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
};

/* Becomes the current task's innermost group. */
struct task_group *task_group_begin(struct task_worker *worker, bool transparent);
/* Runs descendants, or sleeps, until the tasks of the innermost group and their descendants are complete. Then
 * closes that group. */
void task_group_end(struct task_worker *worker);

/* Cancels the current task's innermost taskgroup, if there is one: its tasks that have not begun are discarded.
 * The caller checks OMP_CANCELLATION. */
void task_group_cancel(struct task_worker *worker);

static inline bool task_group_cancelled(const struct task_group *group)
{
    while (group && group->transparent)
        group = group->outer;
    return group && atomic_load_explicit(&group->cancelled, memory_order_relaxed);
}

/* Whether the current task's taskgroup or its parallel region is cancelled. */
bool task_cancelled(const struct task_worker *worker);

#endif
