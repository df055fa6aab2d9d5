/* Running a task as it is made, because the pool does not need it. Nearly all fine tasks go this way, so it
 * is inline. For the worker's thread alone. */
#ifndef OPENPOP_TASK_AT_ONCE_H
#define OPENPOP_TASK_AT_ONCE_H

#include "task/finish.h"
#include "task/grain.h"

/* Ready tasks that a member may queue, for each member of the pool. No fewer than libgomp defers: a program
 * that makes some tasks while it holds their lock works there. */
#define TASK_QUEUED_PER_SEAT 64
/* After a member has queued this many in a phase, it takes the short cuts for fine tasks. */
#define TASK_WARM_UP 256
/* The short cut for recursion: this deep, a few queued tasks are enough, since the oldest are the large ones.
 */
#define TASK_RECURSIVE_NESTING 3
#define TASK_RECURSIVE_QUEUED_PER_SEAT 2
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
    struct task *parent = worker->current;
    struct task_seat *seat = worker->seat;
    if (parent->flags & TASK_INHERITED)
        return TASK_UNDEFERRED;
    if (BASE_UNLIKELY(!seat))
        return TASK_WANTED;
    int64_t queued;
    int64_t per_seat = TASK_QUEUED_PER_SEAT;
    if (BASE_UNLIKELY(worker->nesting >= TASK_MAX_NESTING)) {
        queued = task_children_outstanding(parent);
    } else {
        if (seat->phase == worker->phase && seat->deferred >= TASK_WARM_UP) {
            if (task_grain_keeps(seat, parent))
                return TASK_KEPT;
            if (worker->nesting >= TASK_RECURSIVE_NESTING)
                per_seat = TASK_RECURSIVE_QUEUED_PER_SEAT;
        }
        queued = task_deque_length(&seat->deque);
    }
    return queued >= per_seat * worker->pool->seat_count ? TASK_SURPLUS : TASK_WANTED;
}

struct task *task_frame_create(struct task_worker *worker);
void task_frame_end(struct task_worker *worker, struct task *task);

/* Runs body(data) as an undeferred child of the current task. `flags` may hold TASK_FINAL.
 * A frame is a task block that no deferred child has marked, so most of its fields need no writing. */
static inline void task_run_at_once(struct task_worker *worker, void (*body)(void *), void *data,
                                    unsigned flags)
{
    struct task *task = worker->frames;
    if (BASE_LIKELY(task))
        worker->frames = task->next;
    else
        task = task_frame_create(worker);
    task_inherit(task, worker->current, flags);
    task_enter(worker, task);
    body(data);
    task_leave(worker, task->parent);
    if (BASE_UNLIKELY(task->has_deferred)) {
        task_frame_end(worker, task);
        return;
    }
    task->next = worker->frames;
    worker->frames = task;
}

/* The quick case of task_spawn, without dependences. If this returns false, call that. */
static inline bool task_try_at_once(struct task_worker *worker, void (*body)(void *), void *data,
                                    unsigned flags)
{
    if (task_cancelled(worker) || task_demand(worker) == TASK_WANTED)
        return false;
    task_run_at_once(worker, body, data, flags);
    return true;
}

#endif
