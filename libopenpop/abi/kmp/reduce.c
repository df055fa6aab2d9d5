/* Reduction clauses. The compiler passes 32 zeroed bytes, which have room for a lock. */
#include "abi/kmp/entry.h"
#include "team/barrier.h"

/* A thread that cancels skips the reduction, so then no member may wait for another. */
static bool all_take_part(const struct team_thread *self)
{
    return !self->team->cancellable;
}

/* Teams that run side by side, nested or in a league, may have the same original. */
static bool needs_lock(const struct team_thread *self)
{
    if (self->team->contention->league_size > 1)
        return true;
    return self->size > 1 && (!all_take_part(self) || team_active_level(self) > 1);
}

#define REDUCE_PARAMETERS                                                                                    \
    KMP_CALLER, int32_t count KMP_UNUSED, size_t size KMP_UNUSED, void *copies, team_combiner *combine,      \
        struct sync_lock *name

/* True tells the caller to add its copies to the originals, and then to make the matching end call. */
static bool reduce(struct team_thread *self, void *copies, team_combiner *combine, struct sync_lock *name)
{
    if (all_take_part(self) && !team_reduce(self, copies, combine))
        return false;
    if (needs_lock(self))
        sync_lock_acquire(name);
    return true;
}

static void end_reduce(const struct team_thread *self, struct sync_lock *name)
{
    if (needs_lock(self))
        sync_lock_release(name);
}

static void await_total(struct team_thread *self)
{
    if (all_take_part(self))
        team_barrier(self);
}

KMP_ENTRY(int32_t, __kmpc_reduce_nowait, REDUCE_PARAMETERS)
{
    return reduce(team_self(), copies, combine, name);
}

KMP_ENTRY(void, __kmpc_end_reduce_nowait, KMP_CALLER, struct sync_lock *name)
{
    end_reduce(team_current, name);
}

KMP_ENTRY(int32_t, __kmpc_reduce, REDUCE_PARAMETERS)
{
    struct team_thread *self = team_self();
    if (reduce(self, copies, combine, name))
        return true;
    await_total(self);
    return false;
}

KMP_ENTRY(void, __kmpc_end_reduce, KMP_CALLER, struct sync_lock *name)
{
    end_reduce(team_current, name);
    await_total(team_current);
}
