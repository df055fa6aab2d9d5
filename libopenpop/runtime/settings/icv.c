#include "runtime/settings/icv.h"

#include "common/base/compiler.h"
#include "common/job/job.h"
#include "runtime/settings/settings.h"

_Static_assert(sizeof(struct settings_icvs) == sizeof(uintptr_t) + 24, "memcmp needs ICVs without padding");

static struct settings_schedule initial_schedule(const struct settings *settings)
{
    if (settings->schedule.kind)
        return settings->schedule;
    /* Programs may rely on static loops giving each thread the same iterations, which HetProbe does not. */
    if (settings->like_libomp)
        return (struct settings_schedule){.kind = SETTINGS_STATIC, .implied = true};
    if (job_current)
        return (struct settings_schedule){.kind = SETTINGS_HETPROBE, .implied = true};
    return (struct settings_schedule){.kind = SETTINGS_DYNAMIC, .chunk = 1, .implied = true};
}

struct settings_icvs settings_initial_icvs(void)
{
    const struct settings *settings = settings_complete();
    return (struct settings_icvs){
        .default_allocator = settings->allocator.handle,
        .schedule = initial_schedule(settings),
        .nthreads = settings->num_threads.values[0],
        .thread_limit =
            BASE_MIN(settings->thread_limit, settings->device_thread_limit ? settings->device_thread_limit
                                                                           : SETTINGS_NO_THREAD_LIMIT),
        .default_device = settings->default_device,
        .max_active_levels = BASE_MIN(settings->max_active_levels, UINT16_MAX),
        .bind = settings->proc_bind.values[0],
        .dynamic = settings->dynamic,
    };
}

void settings_icvs_descend(struct settings_icvs *icvs, unsigned level)
{
    const struct settings *settings = settings_get();
    if (level < settings->num_threads.count)
        icvs->nthreads = settings->num_threads.values[level];
    if (level < settings->proc_bind.count)
        icvs->bind = settings->proc_bind.values[level];
}

/* Negative until the program sets them. Relaxed: each is a number on its own. */
static atomic_int num_teams = -1;
static atomic_int teams_thread_limit = -1;

static int chosen_or(atomic_int *icv, int initial)
{
    int chosen = atomic_load_explicit(icv, memory_order_relaxed);
    return chosen < 0 ? initial : chosen;
}

int settings_num_teams(void)
{
    return chosen_or(&num_teams, settings_complete()->num_teams);
}

int settings_teams_thread_limit(void)
{
    return chosen_or(&teams_thread_limit, settings_complete()->teams_thread_limit);
}

void settings_set_num_teams(int count)
{
    if (count >= 0)
        atomic_store_explicit(&num_teams, count, memory_order_relaxed);
}

void settings_set_teams_thread_limit(int limit)
{
    if (limit >= 0)
        atomic_store_explicit(&teams_thread_limit, limit, memory_order_relaxed);
}
