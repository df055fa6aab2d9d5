/* A lock in four bytes, free when zero. Not fair and not recursive. Any thread; another thread may release
 * it, and it may be freed as soon as it is released. */
#ifndef OPENPOP_SYNC_LOCK_H
#define OPENPOP_SYNC_LOCK_H

#include "common/base/compiler.h"
#include "runtime/sync/wait.h"

enum sync_lock_state {
    SYNC_LOCK_FREE,
    SYNC_LOCK_HELD,
    SYNC_LOCK_AWAITED, /* held, and a thread may be asleep on it */
};

struct sync_lock {
    _Atomic uint32_t state;
};

static inline void sync_lock_init(struct sync_lock *lock)
{
    atomic_store_explicit(&lock->state, SYNC_LOCK_FREE, memory_order_relaxed);
}

/* On success, acquires what came before the last sync_lock_release. */
static inline bool sync_lock_try(struct sync_lock *lock)
{
    uint32_t expected = SYNC_LOCK_FREE;
    return atomic_compare_exchange_strong_explicit(&lock->state, &expected, SYNC_LOCK_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

void sync_lock_acquire_slowly(struct sync_lock *lock);

static inline void sync_lock_acquire(struct sync_lock *lock)
{
    if (BASE_UNLIKELY(!sync_lock_try(lock)))
        sync_lock_acquire_slowly(lock);
}

/* Returns once the lock has been free, and acquires the release that freed it. */
void sync_lock_await_free(struct sync_lock *lock);

static inline void sync_lock_release(struct sync_lock *lock)
{
    if (BASE_UNLIKELY(atomic_exchange_explicit(&lock->state, SYNC_LOCK_FREE, memory_order_release) ==
                      SYNC_LOCK_AWAITED))
        sync_wake(&lock->state, 1);
}

#endif
