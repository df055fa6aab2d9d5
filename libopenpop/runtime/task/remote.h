/* Inside task/: taking tasks from the pools of other nodes. For the worker's thread alone, unless stated.
 *
 * Every look at another node's queues takes pages from threads that are using them. So a thief looks only
 * when it is called: a pool posts to each peer as it queues the first task of a phase, and again, with its
 * next task, to a peer that has found it empty.
 *
 * A slot keeps a balance: the time that it has spent in tasks since its node took some, less a price for each
 * fault. In credit it answers a call at once. Otherwise its node waits, briefly at first, so that short
 * phases end undisturbed, and after a loss for so long that losses stay a small part of the time. That
 * holds only while the pool's own node runs tasks too. Otherwise its threads may be waiting for them. */
#ifndef OPENPOP_TASK_REMOTE_H
#define OPENPOP_TASK_REMOTE_H

#include "runtime/task/pool.h"

/* Any thread, after queueing tasks of `phase`: calls the peers that wait to be told. */
void task_remote_call(struct task_pool *pool, uint32_t phase);

/* Steals from a pool that has called, and returns how many tasks. With none, sets `rest_ns` if the caller
 * should come back after that time. */
unsigned task_remote_steal(struct task_worker *worker, const struct task_theft *theft, uint64_t *rest_ns);

static inline bool task_is_foreign(const struct task_worker *worker, const struct task *task)
{
    return task->birthplace != worker->node;
}

static inline void task_remote_note_served(struct task_pool *pool)
{
    if (!atomic_load_explicit(&pool->is_served, memory_order_relaxed))
        atomic_store_explicit(&pool->is_served, true, memory_order_relaxed);
}

struct task_report;

/* task_run in a pool that has peers. */
void task_remote_run(struct task_worker *worker, struct task *task, struct task_report *held);

#endif
