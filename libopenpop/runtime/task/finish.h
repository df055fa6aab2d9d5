/* The completion of tasks, and the freeing of their blocks.
 *
 * A deferred task sends its parent two reports. TASK_CHILD says that it is complete, which a taskwait
 * needs. TASK_SUBTREE says that its descendants are too, which a barrier needs; this one also goes to a
 * taskgroup that the parent opened. A task is freed with its second report, so its ancestors outlive it.
 * An undeferred task reports nothing, unless it leaves descendants behind.
 *
 * Tasks are tied, so a report from the thread that runs the parent needs no atomics. When the parent's
 * body ends, it subtracts `pending` from `settled`, and the thread that then brings `settled` to zero
 * frees it. */
#ifndef OPENPOP_TASK_FINISH_H
#define OPENPOP_TASK_FINISH_H

#include "runtime/task/graph.h"
#include "runtime/task/group.h"
#include "runtime/task/memory.h"
#include "runtime/task/pool.h"

#define TASK_CHILD UINT64_C(1)
#define TASK_SUBTREE (UINT64_C(1) << 32)

/* The reports of several siblings. A thief gathers them, so that it writes the parent's cache line once.
 * That delays nobody while it runs further siblings of the same group, since whoever waits for these waits
 * for those too. */
struct task_report {
    struct task *parent;
    struct task_group *group; /* NULL unless the parent opened it */
    struct task_slot *home;
    uint64_t amount;
};

static inline uint32_t task_children_outstanding(const struct task *task)
{
    return (uint32_t)task_count_outstanding(&task->count);
}

static inline void task_clear(struct task *task)
{
    task->count.pending = 0;
    atomic_init(&task->count.settled, 0);
    task->graph = NULL;
    task->node = NULL;
    task->priority = 0;
    task->has_deferred = false;
    task->finished = false;
    atomic_init(&task->is_half_complete, false);
    atomic_init(&task->waits, false);
}

static inline void task_inherit(struct task *task, struct task *parent, unsigned flags)
{
    task->icvs = parent->icvs;
    task->parent = parent;
    task->group = parent->group;
    task->flags = (uint8_t)(flags | TASK_EXPLICIT | (parent->flags & TASK_INHERITED));
}

static inline struct task_group *task_counting_group(const struct task *task)
{
    return task->group && task->group->owner == task->parent ? task->group : NULL;
}

/* Makes `task` current. */
static inline void task_enter(struct task_worker *worker, struct task *task)
{
    task->mark = worker->slot ? task_deque_bottom(&worker->slot->deque) : 0;
    worker->current = task;
    worker->nesting++;
}

static inline void task_leave(struct task_worker *worker, struct task *resumed)
{
    worker->current = resumed;
    worker->nesting--;
}

static inline void task_free(struct task_worker *worker, struct task *task)
{
    if (BASE_UNLIKELY(task->graph))
        task_graph_destroy(task->graph);
    task_block_give(worker, task);
}

/* Adds the reports that `task` will send to the counts of its parent, which is the current task. */
static inline void task_count_in_parent(struct task_worker *worker, struct task *task, uint64_t amount)
{
    struct task_count *count = &task->parent->count;
    task->home = task_pool_own_slot(worker);
    task->parent->has_deferred = true;
    count->pending += amount;
    /* `settled` must not wrap to zero while the parent runs, nor either half carry into the other. */
    if (BASE_UNLIKELY(count->pending & ((TASK_CHILD | TASK_SUBTREE) << 30)))
        count->pending -= atomic_exchange(&count->settled, 0);
    struct task_group *group = task_counting_group(task);
    if (group)
        group->count.pending++;
}

/* In these, `worker` is the calling thread's, which is in the task's team, or NULL. */
void task_report_send(struct task_worker *worker, struct task_report *report);
/* The two halves of task_run. */
void task_run_body(struct task_worker *worker, struct task *task, struct task_report *held);
void task_conclude(struct task_worker *worker, struct task *task, struct task_report *held);

/* Runs a task that was taken from a queue. `held` is the caller's to send before it waits or returns. */
static inline void task_run(struct task_worker *worker, struct task *task, struct task_report *held)
{
    task_run_body(worker, task, held);
    task_conclude(worker, task, held);
}

/* Gives task_run_at_once a cleared task block, when the worker has none. */
void task_add_frame(struct task_worker *worker);
/* Frees an undeferred task whose body has ended, or leaves that to its last descendant. */
void task_retire(struct task_worker *worker, struct task *task);

/* In place of task_end, for an undeferred detached task whose parent goes on before the event. */
void task_end_before_event(struct task_worker *worker, struct task *task);
/* Fulfills the event of a detached task. Any thread, also one that the runtime does not know. */
void task_fulfill(struct task *task);

#endif
