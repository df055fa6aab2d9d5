/* What the members of a team do together. `self` is the caller's own descriptor. */
#ifndef OPENPOP_TEAM_BARRIER_H
#define OPENPOP_TEAM_BARRIER_H

#include "sync/lock.h"
#include "team/team.h"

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

/* Combines every member's `data` (not NULL) up the tree, where the first to arrive leads. True for the one
 * member whose `data` holds the total. The others return when theirs has been read: this is no barrier, but a
 * member that waits runs tasks as in one. */
bool team_reduce(struct team_thread *self, void *data, team_combiner *combine);

/* As sync_lock_acquire and sync_lock_release, but a waiter of the same domain comes first, up to a bound. No
 * barrier may lie between the two. `self` may be NULL. */
void team_lock_acquire(struct team_thread *self, struct sync_lock *lock);
void team_lock_release(struct team_thread *self, struct sync_lock *lock);

#endif
