/* Barriers, the ends of work-sharing constructs, and cancellation. */
#include "runtime/team/barrier.h"
#include "runtime/team/initial.h"

#include "runtime/abi/gomp/entry.h"
#include "runtime/loop/loop.h"
#include "runtime/settings/settings.h"
#include "runtime/task/group.h"

enum construct {
    PARALLEL = 1,
    LOOP = 2,
    SECTIONS = 4,
    TASKGROUP = 8,
};

GOMP_ENTRY(void, GOMP_barrier, void)
{
    team_barrier(team_self());
}

GOMP_ALIAS(GOMP_loop_end, GOMP_barrier);
GOMP_ALIAS(GOMP_sections_end, GOMP_barrier);

GOMP_ENTRY(bool, GOMP_barrier_cancel, void)
{
    return team_barrier(team_self());
}

GOMP_ALIAS(GOMP_loop_end_cancel, GOMP_barrier_cancel);
GOMP_ALIAS(GOMP_sections_end_cancel, GOMP_barrier_cancel);

/* There is nothing to do: a construct's state is released when the thread enters the next one. */
GOMP_ENTRY(void, GOMP_loop_end_nowait, void)
{
}

GOMP_ALIAS(GOMP_sections_end_nowait, GOMP_loop_end_nowait);

static bool is_cancelled(const struct team_thread *self, int construct)
{
    if (construct & (LOOP | SECTIONS))
        return loop_is_cancelled(self);
    return team_is_cancelled(self) || ((construct & TASKGROUP) && task_cancelled(self->tasks));
}

GOMP_ENTRY(bool, GOMP_cancellation_point, int construct)
{
    return settings_get()->cancellation && is_cancelled(team_self(), construct);
}

/* With a false `if` clause it is only a cancellation point. */
GOMP_ENTRY(bool, GOMP_cancel, int construct, bool condition)
{
    if (!settings_get()->cancellation)
        return false;
    struct team_thread *self = team_self();
    if (!condition)
        return is_cancelled(self, construct);
    if (construct & (LOOP | SECTIONS))
        loop_cancel(self);
    else if (construct & TASKGROUP)
        task_group_cancel(self->tasks);
    else
        team_cancel(self);
    return true;
}
