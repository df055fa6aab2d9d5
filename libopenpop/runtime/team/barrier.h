/* Barriers, and the cancellation of a region. For the members of a team. */
#ifndef OPENPOP_TEAM_BARRIER_H
#define OPENPOP_TEAM_BARRIER_H

#include "runtime/team/team.h"

/* Returns when all members have arrived and all their tasks are done. The result is true if the region is
 * cancelled. The thread may return in another domain. `caller` identifies the barrier in the program. */
bool team_barrier_from(struct team_thread *self, const void *caller);

/* For an entry point, whose return address is that `caller`. */
__attribute__((always_inline)) static inline bool team_barrier(struct team_thread *self)
{
    return team_barrier_from(self, __builtin_return_address(0));
}

/* The barrier itself, in a team of several. Adds `flags` (enum team_flags) to the caller's own, and returns
 * those of all members. */
unsigned team_run_barrier(struct team_thread *self, unsigned flags, const void *caller);

/* Cancels the region. Call it only if OMP_CANCELLATION is true. */
void team_cancel(struct team_thread *self);

static inline bool team_is_cancelled(const struct team_thread *self)
{
    return atomic_load_explicit(&self->team->cancelled, memory_order_relaxed);
}

#endif
