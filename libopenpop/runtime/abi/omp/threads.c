/* The routines about threads, teams and nesting levels, the timing routines, and omp_pause_resource. */
#include "common/base/clock.h"
#include "runtime/abi/device.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/team/region.h"

#define SOFT_PAUSE 1

/* These do not create a descriptor, which a thread that never runs a region does not need. */
ABI_GETTER(int, omp_get_thread_num)
{
    const struct team_thread *self = team_current;
    return self ? (int)self->number : 0;
}

ABI_GETTER(int, omp_get_num_threads)
{
    const struct team_thread *self = team_current;
    return self ? (int)self->size : 1;
}

ABI_GETTER(int, omp_in_parallel)
{
    const struct team_thread *self = team_current;
    return self && team_active_level(self) > 0;
}

ABI_GETTER(int, omp_get_level)
{
    const struct team_thread *self = team_current;
    return self ? (int)team_level(self) : 0;
}

ABI_GETTER(int, omp_get_active_level)
{
    const struct team_thread *self = team_current;
    return self ? (int)team_active_level(self) : 0;
}

ABI_QUERY(omp_get_ancestor_thread_num, level)
{
    const struct team_thread *ancestor = team_ancestor(team_self(), level);
    return ancestor ? (int)ancestor->number : -1;
}

ABI_QUERY(omp_get_team_size, level)
{
    const struct team_thread *ancestor = team_ancestor(team_self(), level);
    return ancestor ? (int)ancestor->size : -1;
}

ABI_GETTER(int, omp_get_team_num)
{
    return (int)team_self()->team->contention->league_number;
}

ABI_GETTER(int, omp_get_num_teams)
{
    return (int)team_self()->team->contention->league_size;
}

ABI_GETTER(double, omp_get_wtime)
{
    return (double)base_clock_ns() / BASE_NS_PER_SECOND;
}

ABI_GETTER(double, omp_get_wtick)
{
    struct timespec tick = {.tv_nsec = 1};
    (void)clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec / BASE_NS_PER_SECOND;
}

/* Ends the workers, except that a soft pause keeps those of clang's code. The ICVs stay. */
static int pause_device(int kind, int device)
{
    if (device != ABI_INITIAL_DEVICE && device != abi_device_count())
        return -1;
    return (kind == SOFT_PAUSE ? team_pause_workers : team_release_workers)(team_self()) ? 0 : -1;
}

ABI_ROUTINE(int, omp_pause_resource, int kind, int device)
{
    return pause_device(kind, device);
}

ABI_ROUTINE(int, omp_pause_resource_, const int32_t *kind, const int32_t *device)
{
    return pause_device(*kind, *device);
}

ABI_ROUTINE(int, omp_pause_resource_all, int kind)
{
    return pause_device(kind, ABI_INITIAL_DEVICE);
}

ABI_ROUTINE(int, omp_pause_resource_all_, const int32_t *kind)
{
    return pause_device(*kind, ABI_INITIAL_DEVICE);
}
