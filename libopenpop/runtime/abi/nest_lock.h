/* A recursive lock in eight bytes, free when zero. Not fair. Any thread; it may be freed as soon as it is
 * released.
 *
 * An owner is named by an address below 2^48, at least ABI_OWNER_SPACING bytes from any other owner's. */
#ifndef OPENPOP_ABI_NEST_LOCK_H
#define OPENPOP_ABI_NEST_LOCK_H

#include "common/base/compiler.h"
#include "common/base/sanitizer.h"
#include "runtime/sync/wait.h"

#define ABI_OWNER_SPACING 64

/* From the lowest bit: whether a thread may be asleep, the owner, the depth. */
#define ABI_NEST_AWAITED UINT64_C(1)
#define ABI_NEST_ONE_DEEP (UINT64_C(1) << 43)
#define ABI_NEST_OWNER_BITS (ABI_NEST_ONE_DEEP - 1 - ABI_NEST_AWAITED)
#define ABI_NEST_UPPER_STEP ((uint32_t)(ABI_NEST_ONE_DEEP >> 32))

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the halves of a nest lock are in this order");

/* Taking and freeing change the whole word at once, so an owner is never seen torn. While the lock is held,
 * only the owner changes the upper half, so nesting needs no read-modify-write. Waiters sleep on the lower.
 */
struct abi_nest_lock {
    union {
        _Atomic uint64_t state;
        struct {
            _Atomic uint32_t lower;
            _Atomic uint32_t upper;
        };
    };
};

static inline uint64_t abi_nest_lock_owner_bits(const void *owner)
{
    return (uint64_t)(uintptr_t)owner / ABI_OWNER_SPACING << 1 & ABI_NEST_OWNER_BITS;
}

/* On success, acquires what came before the last abi_nest_lock_release. */
static inline bool abi_nest_lock_take(struct abi_nest_lock *lock, uint64_t bits)
{
    uint64_t expected = 0;
    if (!atomic_compare_exchange_strong_explicit(&lock->state, &expected, bits | ABI_NEST_ONE_DEEP,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    base_sanitizer_acquire(lock);
    return true;
}

_Noreturn void abi_nest_lock_overflow(void);
void abi_nest_lock_acquire_slowly(struct abi_nest_lock *lock, const void *owner);

/* Returns the new nesting depth, or 0 if another owner holds the lock. */
static inline unsigned abi_nest_lock_try(struct abi_nest_lock *lock, const void *owner)
{
    uint64_t seen = atomic_load_explicit(&lock->state, memory_order_relaxed);
    if (seen == 0)
        return abi_nest_lock_take(lock, abi_nest_lock_owner_bits(owner));
    if ((seen & ABI_NEST_OWNER_BITS) != abi_nest_lock_owner_bits(owner))
        return 0;
    uint32_t upper = (uint32_t)(seen >> 32) + ABI_NEST_UPPER_STEP;
    if (BASE_UNLIKELY(upper < ABI_NEST_UPPER_STEP))
        abi_nest_lock_overflow();
    atomic_store_explicit(&lock->upper, upper, memory_order_relaxed);
    return upper / ABI_NEST_UPPER_STEP;
}

static inline void abi_nest_lock_acquire(struct abi_nest_lock *lock, const void *owner)
{
    if (BASE_UNLIKELY(!abi_nest_lock_try(lock, owner)))
        abi_nest_lock_acquire_slowly(lock, owner);
}

static inline void abi_nest_lock_release(struct abi_nest_lock *lock)
{
    base_sanitizer_release(lock);
    uint32_t upper = atomic_load_explicit(&lock->upper, memory_order_relaxed);
    if (upper >= 2 * ABI_NEST_UPPER_STEP)
        atomic_store_explicit(&lock->upper, upper - ABI_NEST_UPPER_STEP, memory_order_relaxed);
    else if (atomic_exchange_explicit(&lock->state, 0, memory_order_release) & ABI_NEST_AWAITED)
        sync_wake(&lock->lower, 1);
}

#endif
