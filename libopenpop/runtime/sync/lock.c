#include "runtime/sync/lock.h"

/* Each poll takes the cache line from the holder, so polls back off, up to this many steps apart. */
#define MAX_BACKOFF 64
/* The backoff is this part of the wait so far, which bounds how late the release is noticed. */
#define BACKOFF_SHARE 16

static bool spin_for(struct sync_lock *lock)
{
    struct sync_spin spin = {0};
    for (unsigned waited = 0; sync_spin_step(&spin);) {
        unsigned backoff = BASE_MIN(1 + waited / BACKOFF_SHARE, MAX_BACKOFF);
        waited += backoff;
        /* The backoff counts only pauses. After a yield, poll at once. */
        for (unsigned step = 1; step < backoff && spin.pauses > 0; step++)
            sync_spin_step(&spin);
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == SYNC_LOCK_FREE && sync_lock_try(lock))
            return true;
    }
    return false;
}

void sync_lock_acquire_slowly(struct sync_lock *lock)
{
    if (spin_for(lock))
        return;
    while (atomic_exchange_explicit(&lock->state, SYNC_LOCK_AWAITED, memory_order_acquire) != SYNC_LOCK_FREE)
        sync_sleep(&lock->state, SYNC_LOCK_AWAITED);
}

void sync_lock_await_free(struct sync_lock *lock)
{
    struct sync_spin spin = {0};
    while (atomic_load_explicit(&lock->state, memory_order_acquire) != SYNC_LOCK_FREE) {
        if (!sync_spin_step(&spin)) {
            sync_lock_acquire(lock);
            sync_lock_release(lock);
            return;
        }
    }
}
