/* Stealing tasks from other nodes. For task/ only, and for the worker's thread.
 *
 * Reading another node's queues takes pages from the threads that use them. So a thief reads them only
 * after an offer. A pool posts an offer to each peer with the first task of a phase, and with its next
 * task to a peer that has found it empty.
 *
 * Each slot keeps a balance: the time that it has spent in stolen tasks, less a price for each page fault.
 * With a positive balance it follows an offer at once. Otherwise its node pauses first: briefly in a new
 * phase, so that short phases end undisturbed, and after a loss for so long that losses stay a small part
 * of the time. The pause is short if the victim's node runs no tasks itself, since its threads may be
 * waiting for these. */
#ifndef OPENPOP_TASK_REMOTE_H
#define OPENPOP_TASK_REMOTE_H

#include "runtime/task/pool.h"

/* Steals from a pool that has made an offer, and returns the number of tasks. If that is 0, a positive
 * `pause_ns` tells the caller when to try again. */
unsigned task_remote_steal(struct task_worker *worker, const struct task_theft *theft, uint64_t *pause_ns);

static inline bool task_is_foreign(const struct task_worker *worker, const struct task *task)
{
    return task->heap_node != worker->node;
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
