/* Avoids stealing tasks that are cheaper to run than to move. For task/ only, and for the worker's thread.
 *
 * A theft costs the victim several cache misses. So a thief whose stolen tasks were small asks the victim
 * to keep that parent's children, and stops stealing. If the parent is throttled (task/pool.h), the victim
 * then runs them as it creates them. The thief observes their rate, and withdraws the request once
 * stealing would pay again. The request is only a hint: a stale or lost one changes no result. */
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

/* Ends a sample. If its tasks were small, waits while their creator is better off alone, for a bounded
 * time and only until over(subject). */
void task_grain_judge(struct task_slot *own, struct task_grain *grain, bool (*over)(const void *subject),
                      const void *subject);

#endif
