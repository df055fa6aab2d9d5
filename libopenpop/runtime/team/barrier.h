/* What the members of a team do together. `self` is the caller's own descriptor. */
#ifndef OPENPOP_TEAM_BARRIER_H
#define OPENPOP_TEAM_BARRIER_H

#include "runtime/sync/lock.h"
#include "runtime/team/team.h"

/* Returns when all members have arrived and all their tasks are done; true if the region is cancelled. The
 * thread may come back in another domain. */
bool team_barrier_from(struct team_thread *self, const void *caller);

/* For an entry point, whose return address tells the program's barriers apart. */
__attribute__((always_inline)) static inline bool team_barrier(struct team_thread *self)
{
    return team_barrier_from(self, __builtin_return_address(0));
}

/* Cancels the region. Only if OMP_CANCELLATION is true. */
void team_cancel(struct team_thread *self);

static inline bool team_is_cancelled(const struct team_thread *self)
{
    return atomic_load_explicit(&self->team->cancelled, memory_order_relaxed);
}

/* Adds what `from` points to into `into`. */
typedef void team_combiner(void *into, void *from);

/* Combines the `data` of the members that come at about the same time, up the tree of their node. The first
 * to arrive leads, and never waits long. True if the caller's `data` went into no other's, so that it must
 * add it to the original, under a lock. Every member calls this. */
bool team_reduce(struct team_thread *self, void *data, team_combiner *combine, bool precedes_barrier);

/* As sync_lock_acquire and sync_lock_release, but a waiter of the same domain comes first, up to a bound. No
 * barrier may lie between the two. `self` may be NULL. */
void team_lock_acquire(struct team_thread *self, struct sync_lock *lock);
void team_lock_release(struct team_thread *self, struct sync_lock *lock);

#endif
