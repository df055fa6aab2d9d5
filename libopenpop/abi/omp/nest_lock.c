#include "abi/omp/nest_lock.h"

#include "base/compiler.h"
#include "base/message.h"
#include "sync/wait.h"

/* From the lowest bit: whether a thread may be asleep, the owner, the depth. Sleepers watch the low half,
 * which nesting leaves alone. */
#define AWAITED UINT64_C(1)
#define DEPTH_SHIFT 43
#define ONE_DEEP (UINT64_C(1) << DEPTH_SHIFT)
#define OWNER_BITS (ONE_DEEP - 1 - AWAITED)
#define MAX_DEPTH ((1U << (64 - DEPTH_SHIFT)) - 1)
#define MAX_BACKOFF 64

static uint64_t owner_bits(const void *owner)
{
    return (uint64_t)(uintptr_t)owner / ABI_OWNER_SPACING << 1 & OWNER_BITS;
}

static _Atomic uint32_t *low_half(struct abi_nest_lock *lock)
{
    return (_Atomic uint32_t *)&lock->state + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static bool replace(struct abi_nest_lock *lock, uint64_t *seen, uint64_t state)
{
    return atomic_compare_exchange_strong_explicit(&lock->state, seen, state, memory_order_acquire,
                                                   memory_order_relaxed);
}

void abi_nest_lock_init(struct abi_nest_lock *lock)
{
    atomic_store_explicit(&lock->state, 0, memory_order_relaxed);
}

unsigned abi_nest_lock_try(struct abi_nest_lock *lock, const void *owner)
{
    uint64_t seen = atomic_load_explicit(&lock->state, memory_order_relaxed);
    if (seen == 0)
        return replace(lock, &seen, owner_bits(owner) | ONE_DEEP);
    if ((seen & OWNER_BITS) != owner_bits(owner))
        return 0;
    unsigned depth = seen >> DEPTH_SHIFT;
    if (depth == MAX_DEPTH)
        base_fatal("a task has set one nest lock %u times without unsetting it, which is the limit", depth);
    atomic_fetch_add_explicit(&lock->state, ONE_DEEP, memory_order_relaxed);
    return depth + 1;
}

static void sleep_for(struct abi_nest_lock *lock, const void *owner)
{
    for (uint64_t seen = 0;;) {
        /* Others may still be asleep, so the next release must wake one. */
        if (seen == 0 && replace(lock, &seen, owner_bits(owner) | ONE_DEEP | AWAITED))
            return;
        if (replace(lock, &seen, seen | AWAITED)) {
            sync_sleep(low_half(lock), (uint32_t)(seen | AWAITED));
            seen = 0;
        }
    }
}

void abi_nest_lock_acquire(struct abi_nest_lock *lock, const void *owner)
{
    struct sync_spin spin = {0};
    for (unsigned backoff = 1; !abi_nest_lock_try(lock, owner);
         backoff = BASE_MIN(2 * backoff, MAX_BACKOFF)) {
        if (!sync_spin_step(&spin)) {
            sleep_for(lock, owner);
            return;
        }
        for (unsigned step = 1; step < backoff && spin.pauses > 0; step++)
            sync_spin_step(&spin);
    }
}

void abi_nest_lock_release(struct abi_nest_lock *lock)
{
    if (atomic_load_explicit(&lock->state, memory_order_relaxed) >> DEPTH_SHIFT > 1)
        atomic_fetch_sub_explicit(&lock->state, ONE_DEEP, memory_order_relaxed);
    else if (atomic_exchange_explicit(&lock->state, 0, memory_order_release) & AWAITED)
        sync_wake(low_half(lock), 1);
}
