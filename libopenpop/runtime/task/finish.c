#include "runtime/task/finish.h"

#include "common/base/sanitizer.h"
#include "runtime/task/grain.h"

static struct task_report report_of(const struct task *task, uint64_t amount)
{
    if (task->flags & TASK_ORPHAN)
        amount &= ~TASK_CHILD;
    return (struct task_report){task->parent, task_counting_group(task), task->home, amount};
}

static bool is_local(const struct task_worker *worker, const struct task_report *report)
{
    return worker && report->home == worker->slot && !report->parent->finished;
}

/* Returns whether this was the last report that a finished parent waited for. */
static bool deliver(struct task_worker *worker, const struct task_report *report)
{
    struct task_count *count = &report->parent->count;
    uint64_t subtrees = report->amount / TASK_SUBTREE;
    if (is_local(worker, report)) {
        count->pending -= report->amount;
        if (report->group)
            report->group->count.pending -= subtrees;
        return false;
    }
    if (report->group && subtrees)
        atomic_fetch_add(&report->group->count.settled, subtrees);
    if (atomic_fetch_add(&count->settled, report->amount) + report->amount == 0)
        return true;
    task_pool_wake_slot(report->home);
    return false;
}

void task_report_send(struct task_worker *worker, struct task_report *report)
{
    while (report->amount && deliver(worker, report)) {
        struct task *parent = report->parent;
        *report = report_of(parent, TASK_SUBTREE);
        task_free(worker, parent);
    }
    report->amount = 0;
}

/* The body has ended. The last descendant to complete will free the task. */
static void hand_over(struct task_worker *worker, struct task *task)
{
    uint64_t pending = task->count.pending;
    if (atomic_fetch_sub(&task->count.settled, pending) != pending)
        return;
    struct task_report report = report_of(task, TASK_SUBTREE);
    task_free(worker, task);
    task_report_send(worker, &report);
}

void task_add_frame(struct task_worker *worker)
{
    worker->frames = task_block_take(worker);
    task_clear(worker->frames);
    worker->frames->next = NULL;
}

void task_retire(struct task_worker *worker, struct task *task)
{
    if (task_count_outstanding(&task->count) == 0) {
        task_free(worker, task);
        return;
    }
    task_count_in_parent(worker, task, TASK_SUBTREE);
    task->finished = true;
    hand_over(worker, task);
}

/* `held` is empty, or for the task's parent and group. */
static void complete(struct task_worker *worker, struct task *task, struct task_report *held)
{
    if (task->node)
        task_graph_complete(task, worker ? worker->slot : NULL);
    bool leaf = task_count_outstanding(&task->count) == 0;
    struct task_report report = report_of(task, leaf ? TASK_CHILD + TASK_SUBTREE : TASK_CHILD);
    report.amount += held->amount;
    *held = report;
    if (!leaf) {
        task_report_send(worker, held);
        hand_over(worker, task);
        return;
    }
    task_free(worker, task);
    if (!worker || held->home == worker->slot)
        task_report_send(worker, held);
}

/* Frees finished ancestors that have no other descendant, and takes over their reports. Otherwise a chain
 * in which each task creates the next would keep them all in memory. No other thread can be walking up
 * through them, since `task` is in no queue and has no children yet. */
static void replace_finished_ancestors(struct task_worker *worker, struct task *task)
{
    uint64_t owed = TASK_CHILD + TASK_SUBTREE;
    while (atomic_load(&task->parent->count.settled) + owed == 0) {
        struct task *parent = task->parent;
        task->parent = parent->parent;
        task->home = parent->home;
        task->flags |= TASK_ORPHAN;
        task->node = NULL; /* it has no successor, and goes with the parent's graph */
        task_free(worker, parent);
        owed = TASK_SUBTREE;
    }
}

void task_run_body(struct task_worker *worker, struct task *task, struct task_report *held)
{
    if (held->amount && (held->parent != task->parent || held->group != task_counting_group(task)))
        task_report_send(worker, held);
    if (task->node)
        base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    if (!held->amount && !(task->flags & TASK_DETACHED))
        replace_finished_ancestors(worker, task);
    task_grain_keeps(worker->slot, task->parent);

    if ((task->flags & TASK_MUST_RUN) || !task_is_cancelled(worker, task)) {
        struct task *suspended = worker->current;
        task_enter(worker, task);
        base_sanitizer_acquire(task);
        task->body(task->data);
        base_sanitizer_release(task); /* for the block's next task */
        base_sanitizer_release(BASE_SANITIZER_TASKS);
        task_leave(worker, suspended);
    }
}

void task_conclude(struct task_worker *worker, struct task *task, struct task_report *held)
{
    task->finished = true;
    /* Whichever of the body and the event is done second completes a detached task. */
    if (!(task->flags & TASK_DETACHED) || atomic_exchange(&task->is_half_complete, true))
        complete(worker, task, held);
}

void task_end_before_event(struct task_worker *worker, struct task *task)
{
    task_leave(worker, task->parent);
    task_count_in_parent(worker, task, TASK_CHILD + TASK_SUBTREE);
    task->finished = true;
    if (atomic_exchange(&task->is_half_complete, true))
        complete(worker, task, &(struct task_report){0});
}

void task_fulfill(struct task *task)
{
    struct task_slot *home = task->home;
    struct task_pool *pool = home->pool;
    base_sanitizer_release(BASE_SANITIZER_TASKS);
    atomic_fetch_add_explicit(&pool->fulfillers, 1, memory_order_relaxed);
    if (atomic_exchange(&task->is_half_complete, true))
        complete(NULL, task, &(struct task_report){0});
    else
        task_pool_wake_slot(home); /* an undeferred task's parent waits for the flag itself */
    atomic_fetch_sub(&pool->open_events, 1);
    atomic_fetch_sub_explicit(&pool->fulfillers, 1, memory_order_release);
}
