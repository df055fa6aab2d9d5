/* How the variables affect one another, under libgomp's rules or libomp's. */
#include "common/base/compiler.h"
#include "runtime/settings/read.h"

#include <limits.h>

#define INVALID_DEVICE (-4)

#define GIVEN(field) given[offsetof(struct settings, field)]

static void settle_nesting(struct settings *settings, const bool *given)
{
    int most = settings_most_active_levels(settings);
    if (!GIVEN(nested))
        settings->nested = settings->num_threads.count > 1 || settings->proc_bind.count > 1;
    if (!GIVEN(max_active_levels) || (settings->like_libomp && GIVEN(nested) && !settings->nested))
        settings->max_active_levels = settings->nested ? most : 1;
    settings->max_active_levels = BASE_MIN(settings->max_active_levels, most);
    settings->nested = settings->max_active_levels > 1;
}

static void settle_binding(struct settings *settings, const bool *given)
{
    settings->bind_given = GIVEN(proc_bind);
    if (settings->bind_given && settings->proc_bind.values[0] == SETTINGS_BIND_FALSE) {
        settings->places = (struct settings_division){.unit = SETTINGS_UNIT_UNSET};
        return;
    }
    if (!GIVEN(places))
        settings->places = settings->cpu_affinity;
    bool has_places = settings->places.unit != SETTINGS_UNIT_UNSET;
    if (settings->bind_given && !has_places)
        settings->places.unit = settings->like_libomp ? SETTINGS_UNIT_CORES : SETTINGS_UNIT_THREADS;
    if (!settings->bind_given && has_places)
        settings->proc_bind = (struct settings_levels){1, {SETTINGS_BIND_TRUE}};
    if (settings->like_libomp && settings->proc_bind.values[0] == SETTINGS_BIND_TRUE)
        settings->proc_bind.values[0] = SETTINGS_BIND_SPREAD;
}

static void bind_as(struct settings *settings, enum settings_bind policy, struct settings_division places)
{
    settings->bind_given = true;
    settings->proc_bind = (struct settings_levels){1, {policy}};
    settings->places = places;
}

/* KMP_AFFINITY hides GOMP_CPU_AFFINITY, which hides the standard variables. topo/select.h orders the places.
 */
static void settle_libomp_binding(struct settings *settings, const bool *given)
{
    const struct settings_affinity *affinity = &settings->affinity;
    switch (affinity->type) {
    case SETTINGS_AFFINITY_UNSET:
        if (GIVEN(cpu_affinity))
            bind_as(settings, SETTINGS_BIND_IN_TURN, settings->cpu_affinity);
        break;
    case SETTINGS_AFFINITY_DISABLED:
        settings->subset = (struct settings_subset){0};
        /* fall through */
    case SETTINGS_AFFINITY_NONE:
        bind_as(settings, SETTINGS_BIND_FALSE, (struct settings_division){.unit = SETTINGS_UNIT_UNSET});
        break;
    case SETTINGS_AFFINITY_EXPLICIT:
        bind_as(settings, SETTINGS_BIND_IN_TURN,
                (struct settings_division){.unit = SETTINGS_UNIT_LIST, .list = affinity->list});
        break;
    default:
        bind_as(settings,
                affinity->type == SETTINGS_AFFINITY_BALANCED ? SETTINGS_BIND_SPREAD : SETTINGS_BIND_IN_TURN,
                (struct settings_division){.unit = affinity->granularity});
    }
}

static void settle_stack_size(struct settings *settings, const bool *given)
{
    if (GIVEN(gomp_stack_size) && (settings->like_libomp || !GIVEN(stack_size)))
        settings->stack_size = settings->gomp_stack_size;
    /* In a program that mixes both runtimes, one worker may run either compiler's code, so the larger size
     * wins. */
    if (GIVEN(kmp_stack_size) && (settings->like_libomp || settings->kmp_stack_size > settings->stack_size))
        settings->stack_size = settings->kmp_stack_size;
    settings->gomp_stack_size = settings->kmp_stack_size = settings->stack_size;
}

static void settle_libomp_waiting(struct settings *settings, const bool *given)
{
    if (!GIVEN(library) && settings->wait_policy == SETTINGS_WAIT_ACTIVE)
        settings->library = SETTINGS_TURNAROUND;
    if (!GIVEN(blocktime_ms) && settings->wait_policy == SETTINGS_WAIT_ACTIVE)
        settings->blocktime_ms = INT_MAX;
    else if (!GIVEN(blocktime_ms) &&
             (GIVEN(wait_policy) || (GIVEN(library) && settings->library == SETTINGS_THROUGHPUT)))
        settings->blocktime_ms = 0;
    if (settings->blocktime_ms == INT_MAX)
        settings->wait_policy = SETTINGS_WAIT_ACTIVE;
    else
        settings->wait_policy = settings->blocktime_ms == 0 ? SETTINGS_WAIT_PASSIVE : SETTINGS_WAIT_DEFAULT;
}

static void settle_libomp(struct settings *settings, const bool *given)
{
    settle_libomp_binding(settings, given);
    settle_libomp_waiting(settings, given);
    if (settings->library == SETTINGS_SERIAL)
        settings->device_thread_limit = 1;
    if (settings->schedule.monotonic == SETTINGS_MONOTONIC_BY_KIND)
        settings->schedule.monotonic = false;
}

struct settings settings_settle(const struct settings_reading *reading)
{
    struct settings settings = reading->values;
    const bool *given = reading->given;
    settings.quiet = GIVEN(warnings) && !settings.warnings;
    settle_nesting(&settings, given);
    settle_binding(&settings, given);
    settle_stack_size(&settings, given);
    if (settings.like_libomp)
        settle_libomp(&settings, given);
    else if (!GIVEN(default_device) && settings.target_offload == SETTINGS_OFFLOAD_MANDATORY)
        settings.default_device = INVALID_DEVICE;
    return settings;
}
