/* A recursive lock in eight bytes, free when zero. Not fair. Any thread; it may be freed as soon as it is
 * released.
 *
 * An owner is named by an address below 2^48, at least ABI_OWNER_SPACING bytes from any other owner's. */
#ifndef OPENPOP_ABI_OMP_NEST_LOCK_H
#define OPENPOP_ABI_OMP_NEST_LOCK_H

#include <stdatomic.h>
#include <stdint.h>

#define ABI_OWNER_SPACING 64

struct abi_nest_lock {
    _Atomic uint64_t state;
};

void abi_nest_lock_init(struct abi_nest_lock *lock);
/* How often the owner now holds the lock, or 0 if another does. Acquires the last release. */
unsigned abi_nest_lock_try(struct abi_nest_lock *lock, const void *owner);
void abi_nest_lock_acquire(struct abi_nest_lock *lock, const void *owner);
void abi_nest_lock_release(struct abi_nest_lock *lock);

#endif
