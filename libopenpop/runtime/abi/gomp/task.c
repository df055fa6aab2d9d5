/* task, taskwait, taskyield and taskgroup. */
#include "runtime/abi/gomp/task.h"

#include "runtime/abi/gomp/depend.h"
#include "runtime/abi/gomp/entry.h"
#include "runtime/task/group.h"
#include "runtime/task/wait.h"
#include "runtime/team/initial.h"

/* The event's handle is the task. GCC puts the task's own copy of it first in the data. */
static void detach(struct task_worker *worker, struct task *task, void *event, long size)
{
    task_detach(worker, task);
    *(uintptr_t *)event = (uintptr_t)task;
    if (size >= (long)sizeof(uintptr_t))
        *(uintptr_t *)task->data = (uintptr_t)task;
}

/* Not inlined, so that the quick path saves few registers. */
static __attribute__((noinline)) void make_task(const struct gomp_task_code *code, bool deferrable,
                                                unsigned flags, void **depend, int priority, void *event)
{
    struct task_worker *worker = team_self()->tasks;
    if (task_cancelled(worker) && !(flags & GOMP_TASK_DETACH))
        return;
    struct gomp_depend storage;
    const struct task_dependences *dependences =
        gomp_depend_read(&storage, flags & GOMP_TASK_DEPEND ? depend : NULL);
    if (!code->copy && !(flags & (GOMP_TASK_PRIORITY | GOMP_TASK_DETACH))) {
        gomp_task_spawn(worker, code, deferrable, flags, dependences);
    } else {
        struct task *task = gomp_task_create(worker, code, flags);
        if (flags & GOMP_TASK_PRIORITY)
            task_set_priority(task, priority);
        if (flags & GOMP_TASK_DETACH)
            detach(worker, task, event, code->size);
        gomp_task_start(worker, task, deferrable, dependences);
    }
    gomp_depend_release(&storage);
}

/* With no incomplete sibling, a task's dependences are met. Only the long form can name a bad depend object.
 */
static inline bool depends_on_nothing(const struct task_worker *worker, void **depend)
{
    return depend[0] && task_children_outstanding(worker->current) == 0;
}

/* Older compilers pass fewer arguments: each of the last three counts only if its flag is set. They are
 * volatile to keep them on the stack, out of the quick path's registers. */
GOMP_ENTRY(void, GOMP_task, void (*body)(void *), void *data, void (*copy)(void *, void *), long size,
           long alignment, bool deferrable, unsigned flags, void **volatile depend, volatile int priority,
           void *volatile event)
{
    struct team_thread *self = team_current;
    bool plain = self && !copy && !(flags & (GOMP_TASK_FINAL | GOMP_TASK_PRIORITY | GOMP_TASK_DETACH)) &&
                 (!(flags & GOMP_TASK_DEPEND) || depends_on_nothing(self->tasks, depend));
    if (BASE_LIKELY(plain && task_is_due(self->tasks, deferrable)))
        task_run_at_once(self->tasks, body, data, 0);
    else
        make_task(&(struct gomp_task_code){body, data, copy, size, alignment}, deferrable, flags, depend,
                  priority, event);
}

GOMP_ENTRY(void, GOMP_taskwait, void)
{
    task_wait_strictly(team_self()->tasks);
}

GOMP_ENTRY(void, GOMP_taskwait_depend, void **depend)
{
    struct gomp_depend storage;
    task_wait_for(team_self()->tasks, gomp_depend_read(&storage, depend));
    gomp_depend_release(&storage);
}

static void do_nothing(void *data)
{
    (void)data;
}

GOMP_ENTRY(void, GOMP_taskwait_depend_nowait, void **depend)
{
    GOMP_task(do_nothing, NULL, NULL, 0, 1, true, GOMP_TASK_DEPEND, depend, 0, NULL);
}

/* libgomp never switches tasks here, so its programs may yield while they hold a lock that a child needs. */
GOMP_ENTRY(void, GOMP_taskyield, void)
{
}

GOMP_ENTRY(void, GOMP_taskgroup_start, void)
{
    task_group_begin(team_self()->tasks, false);
}

GOMP_ENTRY(void, GOMP_taskgroup_end, void)
{
    task_group_end(team_self()->tasks);
}
