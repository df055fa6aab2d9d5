/* Reduction clauses. The lock that compiled code passes is ignored: each module has its own, so it would not
 * exclude the other modules. */
#include "runtime/team/reduce.h"
#include "runtime/abi/critical.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/settings/settings.h"
#include "runtime/team/barrier.h"
#include "runtime/team/initial.h"
#include "runtime/team/slot.h"

/* A cancelled thread skips the reduction, and a tree reduction would wait for it for ever. */
static bool all_take_part(const struct team_thread *self)
{
    return !self->team->cancellable;
}

/* Other teams of a league, and nested teams, may reduce into the same variable. */
static bool needs_lock(const struct team_thread *self)
{
    return team_active_level(self) > 0 || self->team->contention->league_size > 1;
}

/* Always in the same binary tree, so that floating-point sums repeat. Thread 0 gets the total. */
static bool combine_in_order(struct team_thread *self, void *copies, team_combiner *combine)
{
    void **all =
        team_slot_memory(team_slot_take(self), TEAM_SLOT_SCRATCH, self->size * sizeof *all, NULL, NULL);
    all[self->number] = copies;
    team_barrier(self);
    for (unsigned stride = 1; self->number == 0 && stride < self->size; stride *= 2)
        for (unsigned number = 0; number + stride < self->size; number += 2 * stride)
            combine(all[number], all[number + stride]);
    team_barrier(self);
    return self->number == 0;
}

static bool combine_copies(struct team_thread *self, void *copies, team_combiner *combine,
                           bool precedes_barrier)
{
    if (self->size == 1 || !all_take_part(self))
        return true;
    if (settings_get()->deterministic_reduction)
        return combine_in_order(self, copies, combine);
    return team_reduce(self, copies, combine, precedes_barrier);
}

#define REDUCE_PARAMETERS                                                                                    \
    KMP_CALLER, int32_t count KMP_UNUSED, size_t size KMP_UNUSED, void *copies, team_combiner *combine,      \
        void *name KMP_UNUSED

/* True tells the caller to add its copies to the originals, and then to make the matching end call. */
static bool reduce(struct team_thread *self, void *copies, team_combiner *combine, bool precedes_barrier)
{
    if (!combine_copies(self, copies, combine, precedes_barrier))
        return false;
    if (needs_lock(self))
        abi_atomic_begin();
    return true;
}

static void end_reduce(const struct team_thread *self)
{
    if (needs_lock(self))
        abi_atomic_end();
}

static void await_total(struct team_thread *self)
{
    if (all_take_part(self))
        team_barrier(self);
}

KMP_ENTRY(int32_t, __kmpc_reduce_nowait, REDUCE_PARAMETERS)
{
    return reduce(team_self(), copies, combine, false);
}

KMP_ENTRY(void, __kmpc_end_reduce_nowait, KMP_CALLER, void *name KMP_UNUSED)
{
    end_reduce(team_current);
}

KMP_ENTRY(int32_t, __kmpc_reduce, REDUCE_PARAMETERS)
{
    struct team_thread *self = team_self();
    if (reduce(self, copies, combine, true))
        return true;
    await_total(self);
    return false;
}

KMP_ENTRY(void, __kmpc_end_reduce, KMP_CALLER, void *name KMP_UNUSED)
{
    end_reduce(team_current);
    await_total(team_current);
}
