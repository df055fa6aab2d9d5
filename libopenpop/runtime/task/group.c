#include "runtime/task/group.h"

#include "runtime/task/memory.h"
#include "runtime/task/pool.h"

_Atomic bool task_any_cancellation;

struct task_group *task_group_begin(struct task_worker *worker, bool transparent)
{
    struct task *task = worker->current;
    struct task_group *group = task_memory(sizeof *group, _Alignof(struct task_group));
    *group = (struct task_group){.owner = task, .outer = task->group, .transparent = transparent};
    task->group = group;
    return group;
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

static void note_cancellation(void)
{
    if (!atomic_load_explicit(&task_any_cancellation, memory_order_relaxed))
        atomic_store_explicit(&task_any_cancellation, true, memory_order_relaxed);
}

void task_pool_set_cancelled(struct task_pool *pool, bool cancelled)
{
    if (cancelled)
        note_cancellation();
    if (atomic_load_explicit(&pool->cancelled, memory_order_relaxed) != cancelled)
        atomic_store_explicit(&pool->cancelled, cancelled, memory_order_relaxed);
}

void task_group_cancel(struct task_worker *worker)
{
    struct task_group *group = worker->current->group;
    while (group && group->transparent)
        group = group->outer;
    if (!group)
        return;
    note_cancellation();
    atomic_store_explicit(&group->cancelled, true, memory_order_relaxed);
}

bool task_is_cancelled_slowly(const struct task_worker *worker, const struct task *task)
{
    return (worker->pool && atomic_load_explicit(&worker->pool->cancelled, memory_order_relaxed)) ||
           task_group_cancelled(task->group);
}
