/* The routines about tasks. */
#include "common/base/message.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/settings/settings.h"
#include "runtime/task/finish.h"
#include "runtime/task/spawn.h"
#include "runtime/team/team.h"

static bool current_task_is(enum task_flags flag)
{
    return team_current && (team_current->tasks->current->flags & flag);
}

ABI_GETTER(int, omp_in_final)
{
    return current_task_is(TASK_FINAL);
}

ABI_GETTER(int, omp_in_explicit_task)
{
    return current_task_is(TASK_EXPLICIT);
}

ABI_GETTER(int, omp_get_max_task_priority)
{
    return settings_complete()->max_task_priority;
}

/* The caller may be any thread, so this must not give it a descriptor. */
ABI_ROUTINE(void, omp_fulfill_event, struct task *event)
{
    if (!event)
        base_fatal("omp_fulfill_event got the handle 0; it takes one that a detach clause has set");
    task_fulfill(event);
    if (team_current)
        task_run_released(team_current->tasks);
}

/* Fortran passes the handle by value too. */
ABI_FORTRAN_ALIAS(omp_fulfill_event);
