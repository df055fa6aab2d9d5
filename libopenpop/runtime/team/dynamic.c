#include "runtime/team/dynamic.h"

#include "runtime/settings/settings.h"
#include "runtime/team/balance.h"
#include "runtime/team/placement.h"
#include "runtime/team/trial.h"

#define KNOWN_REGIONS 1024
#define KNOWN_PROBES 16

/* In a job every node reads these, so each is written only when it changes. */
_Atomic unsigned team_dynamic_cut;
static _Atomic unsigned smallest;

/* The first thread to fork under dyn-var. Only its outermost regions are cut, and the rest is its alone. */
static _Atomic(const struct team_thread *) owner;
static const void *known[KNOWN_REGIONS];

unsigned team_dynamic_limit(void)
{
    unsigned size = team_default_size(), worth = topo_default_team_size();
    return worth < topo_cpu_count() ? worth : size;
}

bool team_dynamic_applies(void)
{
    const struct settings *settings = settings_get();
    return job_current ? settings->placement == SETTINGS_PLACEMENT_AUTO && settings->migration
                       : settings->balance;
}

unsigned team_dynamic_smallest(void)
{
    return atomic_load(&smallest);
}

/* False at a region's first call, and always if there is no room to note it. */
static bool is_known(const void *region)
{
    for (unsigned probe = 0; probe < KNOWN_PROBES; probe++) {
        const void **slot = &known[((uintptr_t)region / 16 * 37 + probe) % KNOWN_REGIONS];
        if (*slot == region)
            return true;
        if (!*slot) {
            *slot = region;
            break;
        }
    }
    return false;
}

static bool is_owner(const struct team_thread *self)
{
    const struct team_thread *found = atomic_load_explicit(&owner, memory_order_relaxed);
    bool may_own = team_level(self) == 0 && (!job_current || self->team->contention->spans);
    if (!found && may_own && atomic_compare_exchange_strong(&owner, &found, self))
        return true;
    return found == self;
}

static unsigned fit(const void *region, unsigned size, bool may_cut)
{
    if (job_current)
        return team_placement_fit(region, size, may_cut);
    return may_cut ? team_trial_fit(size) : size;
}

unsigned team_dynamic_size(const struct team_thread *self, const void *region, unsigned size)
{
    if (!team_dynamic_applies() || !is_owner(self))
        return size;
    bool may_cut = team_icvs(self)->dynamic && is_known(region);
    unsigned before = atomic_load_explicit(&team_dynamic_cut, memory_order_relaxed);
    if (!may_cut && before == 0)
        return size;

    unsigned fitted = fit(region, size, may_cut), cut = fitted < size ? fitted : 0;
    if (cut == before)
        return fitted;
    atomic_store(&team_dynamic_cut, cut);
    if (cut && (cut < atomic_load(&smallest) || atomic_load(&smallest) == 0))
        atomic_store(&smallest, cut);
    return fitted;
}
