#include "runtime/abi/nest_lock.h"

#include "common/base/message.h"

/* Each attempt takes the cache line from the holder, so a waiter backs off, by at most this many steps. */
#define MAX_BACKOFF 64

void abi_nest_lock_overflow(void)
{
    base_fatal("a task has set one nest lock %u times without unsetting it, which is the limit",
               UINT32_MAX / ABI_NEST_UPPER_STEP);
}

void abi_nest_lock_acquire_slowly(struct abi_nest_lock *lock, const void *owner)
{
    struct sync_spin spin = {0};
    for (unsigned backoff = 1; sync_spin_step(&spin); backoff = BASE_MIN(2 * backoff, MAX_BACKOFF)) {
        for (unsigned step = 1; step < backoff && spin.pauses > 0; step++)
            sync_spin_step(&spin);
        if (abi_nest_lock_try(lock, owner))
            return;
    }
    /* Others may still be asleep, so the next release must wake one. */
    while (!abi_nest_lock_take(lock, abi_nest_lock_owner_bits(owner) | ABI_NEST_AWAITED)) {
        uint64_t seen = atomic_load_explicit(&lock->state, memory_order_relaxed);
        if (seen != 0 && atomic_compare_exchange_strong(&lock->state, &seen, seen | ABI_NEST_AWAITED))
            sync_sleep(&lock->lower, (uint32_t)(seen | ABI_NEST_AWAITED));
    }
}
