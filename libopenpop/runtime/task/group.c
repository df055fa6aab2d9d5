#include "runtime/task/group.h"

#include "runtime/task/finish.h"
#include "runtime/task/wait.h"

_Atomic bool task_any_cancellation;

struct task_group *task_group_begin(struct task_worker *worker, bool transparent)
{
    struct task *task = worker->current;
    struct task_group *group = task_memory(sizeof *group, _Alignof(struct task_group));
    *group = (struct task_group){.owner = task, .outer = task->group, .transparent = transparent};
    task->group = group;
    return group;
}

static bool group_is_empty(const void *group)
{
    return task_count_outstanding(&((const struct task_group *)group)->count) == 0;
}

void task_group_end(struct task_worker *worker)
{
    struct task_group *group = worker->current->group;
    task_wait_for_all(worker, TASK_OF_THE_GROUP, group_is_empty, group);
    worker->current->group = group->outer;
    heap_free(group);
}

void task_group_abandon(struct task *task, const struct task_group *kept)
{
    while (task->group != kept) {
        struct task_group *group = task->group;
        task->group = group->outer;
        if (group->abandon)
            group->abandon(group->abandoned);
        heap_free(group);
    }
}

void task_group_cancel(struct task_worker *worker)
{
    struct task_group *group = worker->current->group;
    while (group && group->transparent)
        group = group->outer;
    if (!group)
        return;
    task_note_cancellation();
    atomic_store_explicit(&group->cancelled, true, memory_order_relaxed);
}

bool task_is_cancelled_slowly(const struct task_worker *worker, const struct task *task)
{
    return (worker->pool && atomic_load_explicit(&worker->pool->cancelled, memory_order_relaxed)) ||
           task_group_cancelled(task->group);
}
