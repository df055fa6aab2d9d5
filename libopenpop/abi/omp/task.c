/* The routines about tasks, for C and Fortran. */
#include "task/spawn.h"

#include "base/message.h"
#include "team/team.h"

BASE_EXPORT int omp_in_final(void);
BASE_EXPORT int32_t omp_in_final_(void);
BASE_EXPORT int omp_in_explicit_task(void);
BASE_EXPORT int32_t omp_in_explicit_task_(void);
BASE_EXPORT void omp_fulfill_event(void *event);
BASE_EXPORT void omp_fulfill_event_(void *event);

static bool current_task_is(enum task_flags flag)
{
    return team_current && (team_current->tasks->current->flags & flag);
}

/* The caller may be any thread, so this must not give it a descriptor. */
static void fulfill(struct task *task)
{
    if (!task)
        base_fatal("omp_fulfill_event got the handle 0; it takes one that a detach clause has set");
    task_fulfill(task);
}

int omp_in_final(void)
{
    return current_task_is(TASK_FINAL);
}

int32_t omp_in_final_(void)
{
    return current_task_is(TASK_FINAL);
}

int omp_in_explicit_task(void)
{
    return current_task_is(TASK_EXPLICIT);
}

int32_t omp_in_explicit_task_(void)
{
    return current_task_is(TASK_EXPLICIT);
}

void omp_fulfill_event(void *event)
{
    fulfill(event);
}

/* Fortran passes the handle by value too. */
void omp_fulfill_event_(void *event)
{
    fulfill(event);
}
