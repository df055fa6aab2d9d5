/* Inside task/: not stealing tasks that are cheaper to run than to move.
 *
 * Moving a task to another core costs its maker several cache misses. So a thief that finds its loot small
 * asks the victim to keep the children of that parent, that is, to run them as it makes them, which
 * it does once they are a flood. The thief then
 * watches, and withdraws the request as soon as they come more slowly than deferring them would. It is only a
 * hint: a request that is stale or lost changes no result. */
#ifndef OPENPOP_TASK_GRAIN_H
#define OPENPOP_TASK_GRAIN_H

#include "common/base/clock.h"
#include "runtime/task/pool.h"

/* What a thread has seen of the tasks that it ran for other members. Starts zeroed. */
struct task_grain {
    uint64_t began_ns; /* 0 while it is idle */
    uint64_t busy_ns;
    unsigned count;
    struct task_slot *home;    /* of the last one */
    const struct task *parent; /* of the last one; only compared */
};

/* Tasks to run before judging them. */
#define TASK_GRAIN_SAMPLE 32

/* For the slot's member, about to make or run a child of `parent`: whether it is asked to keep those. */
static inline bool task_grain_keeps(struct task_slot *slot, const struct task *parent)
{
    if (atomic_load_explicit(&slot->keeps, memory_order_relaxed) != parent)
        return false;
    uint32_t kept = atomic_load_explicit(&slot->kept, memory_order_relaxed);
    atomic_store_explicit(&slot->kept, kept + 1, memory_order_relaxed);
    return true;
}

static inline void task_grain_add(struct task_grain *grain, const struct task *task)
{
    if (grain->began_ns == 0)
        grain->began_ns = base_clock_ns();
    grain->count++;
    grain->home = task->home;
    grain->parent = task->parent;
}

static inline void task_grain_pause(struct task_grain *grain)
{
    if (grain->began_ns != 0)
        grain->busy_ns += base_clock_ns() - grain->began_ns;
    grain->began_ns = 0;
}

/* Ends a sample. If its tasks were small, watches their maker while that is better off alone: for a bounded
 * time, and not once over(subject). */
void task_grain_judge(struct task_slot *own, struct task_grain *grain, bool (*over)(const void *subject),
                      const void *subject);

#endif
