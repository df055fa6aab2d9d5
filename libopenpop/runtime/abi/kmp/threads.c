/* What Intel's compilers, and libraries such as MKL, ask about threads and teams. */
#include "runtime/abi/kmp/entry.h"
#include "runtime/settings/settings.h"
#include "runtime/team/barrier.h"
#include "runtime/team/region.h"
#include "runtime/team/slot.h"
#include "runtime/team/worker.h"

#define SOFT_PAUSE 1

KMP_ENTRY(void, __kmpc_begin, KMP_LOCATION, int32_t flags KMP_UNUSED)
{
    team_self();
}

/* As under libomp, the runtime stays usable. */
KMP_ENTRY(void, __kmpc_end, KMP_LOCATION)
{
}

/* __kmpc_fork_call makes a team of one where no more are allowed. */
KMP_ENTRY(int32_t, __kmpc_ok_to_fork, KMP_LOCATION)
{
    return true;
}

KMP_ENTRY(int32_t, __kmpc_in_parallel, KMP_LOCATION)
{
    return team_active_level(team_self()) > 0;
}

KMP_ENTRY(int32_t, __kmpc_bound_thread_num, KMP_LOCATION)
{
    return (int32_t)team_self()->number;
}

KMP_ENTRY(int32_t, __kmpc_bound_num_threads, KMP_LOCATION)
{
    return (int32_t)team_self()->size;
}

KMP_ENTRY(int32_t, __kmpc_global_num_threads, KMP_LOCATION)
{
    return (int32_t)team_os_thread_count();
}

KMP_ALIAS(kmp_get_num_known_threads, __kmpc_global_num_threads);

KMP_ENTRY(uint64_t, __kmpc_get_taskid, void)
{
    return (uintptr_t)team_self()->tasks->current;
}

KMP_ENTRY(uint64_t, __kmpc_get_parent_taskid, void)
{
    const struct task *task = team_self()->tasks->current;
    return task->flags & TASK_EXPLICIT ? (uintptr_t)task->parent : 0;
}

KMP_ENTRY(int, __kmpc_pause_resource, int kind)
{
    return !(kind == SOFT_PAUSE ? team_pause_workers : team_release_workers)(team_self());
}

KMP_ENTRY(int32_t, __kmpc_barrier_master_nowait, KMP_CALLER)
{
    struct team_thread *self = team_self();
    team_barrier(self);
    return self->number == 0;
}

/* The others wait until the primary thread makes the matching end call. */
KMP_ENTRY(int32_t, __kmpc_barrier_master, KMP_CALLER)
{
    if (__kmpc_barrier_master_nowait(location, thread))
        return true;
    team_barrier(team_current);
    return false;
}

KMP_ENTRY(void, __kmpc_end_barrier_master, KMP_CALLER)
{
    team_barrier(team_current);
}

/* Returns the `variables` of the one thread that passes any. The caller copies, and then calls a barrier. */
KMP_ENTRY(void *, __kmpc_copyprivate_light, KMP_CALLER, void *variables)
{
    struct team_thread *self = team_self();
    struct team_slot *slot = team_slot_take(self);
    if (!variables)
        return team_slot_receive(slot);
    team_slot_send(slot, variables);
    return variables;
}
