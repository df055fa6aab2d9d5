/* A work-stealing deque of tasks, which grows. One thread, the owner, pushes and pops at the bottom without a
 * lock. Any thread steals at the top, under a lock: so a thief can take many tasks at once, and can look at a
 * task before it decides. Starts zeroed.
 *
 * A thief raises `claim` and then reads `bottom`; the owner lowers `bottom` and then reads `claim`. All four
 * are sequentially consistent, so when both want one entry at least one of them sees it. The thief then takes
 * less, and the owner waits for the lock to learn the outcome. */
#ifndef OPENPOP_TASK_DEQUE_H
#define OPENPOP_TASK_DEQUE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "runtime/sync/lock.h"

struct task;

struct task_deque {
    _Alignas(ARCH_CACHE_LINE) _Atomic int64_t bottom;
    int64_t capacity; /* a power of two, or 0; changes under the lock, as `slots` does */
    struct task **slots;

    _Alignas(ARCH_CACHE_LINE) _Atomic int64_t top;
    _Atomic int64_t claim; /* equals `top` while the lock is free */
    struct sync_lock lock;
};

struct task_theft {
    bool (*accepts)(const struct task *task, const void *thief);
    const void *thief;
    bool patient; /* wait for the lock instead of giving up */
    unsigned limit;
    struct task **tasks; /* receives them, the oldest first */
    /* Whether `task` may go in one batch with `first`. */
    bool (*joins)(const struct task *task, const struct task *first);
};

/* Takes the oldest entry if it is accepted, and up to half of all as long as they may go with it. Returns how
 * many. */
unsigned task_deque_steal(struct task_deque *deque, const struct task_theft *theft);

/* Takes the oldest entry from `first` on that is accepted, or returns NULL. Older ones move up. Always
 * patient.
 */
struct task *task_deque_extract(struct task_deque *deque, const struct task_theft *theft, int64_t first);

static inline bool task_deque_is_empty(const struct task_deque *deque)
{
    int64_t top = atomic_load(&deque->top);
    return atomic_load(&deque->bottom) <= top;
}

void task_deque_grow(struct task_deque *deque);
bool task_deque_contest(struct task_deque *deque, int64_t index);
void task_deque_destroy(struct task_deque *deque);

/* For the owner: where the next push goes. */
static inline int64_t task_deque_bottom(const struct task_deque *deque)
{
    return atomic_load_explicit(&deque->bottom, memory_order_relaxed);
}

/* For the owner. Acquires the thieves' release of `top`, after which their slots may be used again. */
static inline int64_t task_deque_length(const struct task_deque *deque)
{
    return task_deque_bottom(deque) - atomic_load_explicit(&deque->top, memory_order_acquire);
}

/* Ends in a sequentially consistent store, which task_pool_announce relies on. */
static inline void task_deque_push(struct task_deque *deque, struct task *const *tasks, unsigned count)
{
    while (BASE_UNLIKELY(task_deque_length(deque) + count > deque->capacity))
        task_deque_grow(deque);
    int64_t bottom = task_deque_bottom(deque);
    for (unsigned i = 0; i < count; i++)
        deque->slots[bottom++ & (deque->capacity - 1)] = tasks[i];
    atomic_store(&deque->bottom, bottom);
}

/* The newest entry, or NULL if there is none at `mark` or later. */
static inline struct task *task_deque_pop(struct task_deque *deque, int64_t mark)
{
    int64_t index = task_deque_bottom(deque) - 1;
    if (index < mark || index < atomic_load_explicit(&deque->top, memory_order_relaxed))
        return NULL;
    atomic_store(&deque->bottom, index);
    if (BASE_UNLIKELY(atomic_load(&deque->claim) > index) && !task_deque_contest(deque, index))
        return NULL;
    return deque->slots[index & (deque->capacity - 1)];
}

#endif
