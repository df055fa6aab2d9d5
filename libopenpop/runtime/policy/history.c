#include "runtime/policy/history.h"

#include <pthread.h>

#include "runtime/heap/apart.h"
#include "runtime/policy/remember.h"
#include "runtime/policy/speeds.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

/* A thread that the child lacks may have held a lock, and a job's child has other domains. */
static void forget_in_child(void)
{
    for (struct policy_region *region = NULL; (region = policy_region_next(region));)
        atomic_store_explicit(&region->histories, NULL, memory_order_relaxed);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static bool has_threads(const struct policy_machine *machine, const unsigned *threads)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].threads != threads[d])
            return false;
    return true;
}

static struct policy_machine describe_machine(const unsigned *threads)
{
    const struct settings *settings = settings_get();
    const struct topo_domains *all = topo_domains();
    struct policy_domain *domains = heap_alloc_apart(all->count * sizeof *domains);
    for (unsigned d = 0; d < all->count; d++)
        domains[d] = (struct policy_domain){all->items[d].node, threads[d], all->items[d].cache_kib};
    return (struct policy_machine){
        .domain_count = all->count,
        .domains = domains,
        .speeds = all->speeds_given ? policy_speeds_known()->of_domain : NULL,
        .probe_share = settings->probe_share_percent / 100,
        .probe_count = settings->probe_count,
        .miss_threshold = settings->miss_threshold,
        .prices = policy_prices_of_job(),
        .spread = settings->placement == SETTINGS_PLACEMENT_SPREAD,
    };
}

static struct policy_history_state *make_state(const struct policy_machine *machine)
{
    const struct topo_domains *all = topo_domains();
    size_t samples_at = offsetof(struct policy_history_state, cache) + policy_cache_size(machine);
    struct policy_history_state *state = heap_alloc_apart(samples_at + all->count * sizeof *state->samples);
    state->samples = (struct policy_sample *)((char *)state + samples_at);
    policy_cache_init(&state->cache, machine);
    for (unsigned d = 0; all->speeds_calibrated && !all->speeds_given && d < all->count; d++)
        policy_cache_assume_speed(&state->cache, d, all->items[d].speed);
    return state;
}

static struct policy_history *make_history(const void *site, const unsigned *threads)
{
    struct policy_history *history = heap_alloc_apart(sizeof *history);
    const struct policy_machine *machine = &history->machine;
    history->machine = describe_machine(threads);
    history->state = make_state(machine);
    policy_remember_loop(site, history);
    /* Counting costs system calls, and tells only which cache suits a loop. */
    history->counts_events = !machine->spread && policy_spans_nodes(machine) &&
                             (settings_get()->events || policy_caches_differ(machine));
    return history;
}

struct policy_history *policy_history_of(const void *site, const unsigned *threads)
{
    _Atomic(struct policy_history *) *list = &policy_region_of(site)->histories;
    struct policy_history *first = atomic_load(list);
    for (struct policy_history *history = first; history; history = history->next)
        if (has_threads(&history->machine, threads))
            return history;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    /* Two teams that race here make one each. The later one hides the other, which does no harm. */
    struct policy_history *history = make_history(site, threads);
    history->next = first;
    while (!atomic_compare_exchange_weak(list, &history->next, history))
        continue;
    return history;
}
