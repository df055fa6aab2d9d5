/* Barriers, flush and cancellation. */
#include "runtime/team/barrier.h"
#include "runtime/team/initial.h"

#include "runtime/abi/kmp/entry.h"
#include "runtime/loop/loop.h"
#include "runtime/settings/settings.h"
#include "runtime/task/group.h"

enum construct {
    PARALLEL = 1,
    LOOP,
    SECTIONS,
    TASKGROUP,
};

KMP_ENTRY(void, __kmpc_barrier, KMP_CALLER)
{
    team_barrier(team_self());
}

KMP_ENTRY(int32_t, __kmpc_cancel_barrier, KMP_CALLER)
{
    return team_barrier(team_self());
}

KMP_ENTRY(void, __kmpc_flush, KMP_LOCATION)
{
    atomic_thread_fence(memory_order_seq_cst);
}

KMP_ENTRY(int32_t, __kmpc_cancellationpoint, KMP_CALLER, int32_t construct)
{
    if (!settings_get()->cancellation)
        return false;
    const struct team_thread *self = team_self();
    if (construct == PARALLEL)
        return team_is_cancelled(self);
    return construct == TASKGROUP ? task_cancelled(self->tasks) : loop_is_cancelled(self);
}

KMP_ENTRY(int32_t, __kmpc_cancel, KMP_CALLER, int32_t construct)
{
    if (!settings_get()->cancellation)
        return false;
    struct team_thread *self = team_self();
    if (construct == PARALLEL)
        team_cancel(self);
    else if (construct == TASKGROUP)
        task_group_cancel(self->tasks);
    else
        loop_cancel(self);
    return true;
}
