/* The routines that read and set internal control variables. */
#include "common/base/sanitizer.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/policy/team.h"
#include "runtime/settings/settings.h"
#include "runtime/team/initial.h"

#define MONOTONIC 0x80000000U

static struct settings_icvs *icvs(void)
{
    return team_icvs(team_self());
}

static bool like_libomp(void)
{
    return settings_complete()->like_libomp;
}

ABI_SETTER(omp_set_num_threads, count)
{
    icvs()->nthreads = BASE_MAX(count, 1);
}

ABI_GETTER(int, omp_get_max_threads)
{
    uint32_t chosen = icvs()->nthreads;
    return (int)(chosen ? chosen : policy_team_default_size());
}

ABI_GETTER(int, omp_get_thread_limit)
{
    int limit = (int)icvs()->thread_limit;
    /* KMP_DEVICE_THREAD_LIMIT limits teams, but libomp does not report it here. */
    return limit == settings_get()->device_thread_limit ? settings_get()->thread_limit : limit;
}

ABI_SETTER(omp_set_dynamic, allowed)
{
    icvs()->dynamic = allowed;
}

ABI_GETTER(int, omp_get_dynamic)
{
    return icvs()->dynamic;
}

static void set_levels(int levels)
{
    int most = BASE_MIN(settings_most_active_levels(settings_complete()), UINT16_MAX);
    icvs()->max_active_levels = BASE_MIN(levels, most);
}

ABI_SETTER(omp_set_max_active_levels, levels)
{
    if (levels >= 0)
        set_levels(levels);
}

ABI_GETTER(int, omp_get_max_active_levels)
{
    int levels = icvs()->max_active_levels;
    return levels == UINT16_MAX ? INT_MAX : levels;
}

ABI_GETTER(int, omp_get_supported_active_levels)
{
    return settings_most_active_levels(settings_complete());
}

ABI_SETTER(omp_set_nested, allowed)
{
    int levels = icvs()->max_active_levels;
    set_levels(allowed ? INT_MAX : like_libomp() ? 1 : BASE_MIN(levels, 1));
}

ABI_GETTER(int, omp_get_nested)
{
    unsigned levels = icvs()->max_active_levels;
    return levels > 1 && (like_libomp() || levels > team_active_level(team_self()));
}

ABI_GETTER(int, omp_get_proc_bind)
{
    /* Places that all proved unusable leave the threads unbound. */
    if (topo_places()->count == 0)
        return SETTINGS_BIND_FALSE;
    return settings_get()->affinity.type == SETTINGS_AFFINITY_UNSET ? icvs()->bind : SETTINGS_BIND_IN_TURN;
}

ABI_GETTER(int, omp_get_cancellation)
{
    return settings_complete()->cancellation;
}

ABI_SETTER(omp_set_num_teams, count)
{
    if (count != 0 || !like_libomp())
        settings_set_num_teams(count);
}

ABI_GETTER(int, omp_get_max_teams)
{
    return settings_num_teams();
}

ABI_SETTER(omp_set_teams_thread_limit, limit)
{
    if (limit != 0 || !like_libomp())
        settings_set_teams_thread_limit(limit);
}

ABI_GETTER(int, omp_get_teams_thread_limit)
{
    return settings_teams_thread_limit();
}

static void set_schedule(unsigned modified_kind, int chunk)
{
    struct settings_schedule *schedule = &icvs()->schedule;
    unsigned kind = modified_kind & ~MONOTONIC;
    if (kind < SETTINGS_STATIC || kind > SETTINGS_AUTO) {
        if (like_libomp())
            *schedule = (struct settings_schedule){.kind = SETTINGS_STATIC};
        return;
    }
    /* HetProbe is reported as auto, so a program that saves and restores the schedule must get it back. */
    if (kind == SETTINGS_AUTO && settings_initial_icvs().schedule.kind == SETTINGS_HETPROBE) {
        *schedule = settings_initial_icvs().schedule;
    } else {
        schedule->kind = kind;
        if (kind != SETTINGS_AUTO)
            schedule->chunk = BASE_MAX(chunk, kind == SETTINGS_STATIC ? 0 : 1);
        else if (like_libomp())
            schedule->chunk = 1;
        schedule->implied = false;
    }
    schedule->monotonic = (modified_kind & MONOTONIC) != 0;
}

ABI_ROUTINE(void, omp_set_schedule, unsigned kind, int chunk)
{
    set_schedule(kind, chunk);
}

ABI_ROUTINE(void, omp_set_schedule_, const int32_t *kind, const int32_t *chunk)
{
    set_schedule(*kind, *chunk);
}

ABI_ROUTINE(void, omp_set_schedule_8_, const int32_t *kind, const int64_t *chunk)
{
    set_schedule(*kind, abi_narrow(*chunk));
}

static int schedule_kind(void)
{
    int kind = icvs()->schedule.kind;
    return kind == SETTINGS_HETPROBE ? SETTINGS_AUTO : kind;
}

ABI_ROUTINE(void, omp_get_schedule, unsigned *kind, int *chunk)
{
    *kind = schedule_kind() | (icvs()->schedule.monotonic ? MONOTONIC : 0);
    *chunk = icvs()->schedule.chunk;
    base_sanitizer_written(kind, sizeof *kind);
    base_sanitizer_written(chunk, sizeof *chunk);
}

/* libgomp's Fortran forms leave out the modifier. */
ABI_ROUTINE(void, omp_get_schedule_, int32_t *kind, int32_t *chunk)
{
    *kind = schedule_kind();
    *chunk = icvs()->schedule.chunk;
}

ABI_ROUTINE(void, omp_get_schedule_8_, int32_t *kind, int64_t *chunk)
{
    *kind = schedule_kind();
    *chunk = icvs()->schedule.chunk;
}
