#include "runtime/loop/hetprobe_history.h"

#include <pthread.h>

#include "runtime/policy/calibration.h"
#include "runtime/settings/settings.h"
#include "runtime/team/layout.h"
#include "runtime/team/memory.h"
#include "runtime/team/remember.h"
#include "runtime/topo/topo.h"

#define BUCKETS 512

static _Atomic(struct loop_history *) histories[BUCKETS];

/* A thread that the child lacks may have held a lock, and a job's child has other domains. */
static void forget_in_child(void)
{
    for (unsigned i = 0; i < BUCKETS; i++)
        atomic_store_explicit(&histories[i], NULL, memory_order_relaxed);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static bool has_seating(const struct loop_history *history, const struct team_thread *self)
{
    if (history->team_size != self->size)
        return false;
    for (unsigned thread = 0; thread < self->size; thread++)
        if (history->domain_of[thread] != self->layout->seats[thread].position.domain)
            return false;
    return true;
}

static struct policy_domain *describe_domains(const struct topo_domains *all,
                                              const struct loop_history *history)
{
    struct policy_domain *domains = team_alloc(all->count * sizeof *domains);
    for (unsigned d = 0; d < all->count; d++)
        domains[d] = (struct policy_domain){.node = all->items[d].node, .cache_kib = all->items[d].cache_kib};
    for (unsigned thread = 0; thread < history->team_size; thread++)
        domains[history->domain_of[thread]].threads++;
    return domains;
}

static double *given_speeds(const struct topo_domains *all)
{
    if (!all->speeds_given)
        return NULL;
    double *speeds = team_alloc(all->count * sizeof *speeds);
    for (unsigned d = 0; d < all->count; d++)
        speeds[d] = all->items[d].speed;
    return speeds;
}

static struct policy_machine describe_machine(const struct loop_history *history)
{
    const struct settings *settings = settings_get();
    const struct topo_domains *all = topo_domains();
    double break_even_ns = settings->fault_period_us * 1000;
    return (struct policy_machine){
        .domain_count = all->count,
        .domains = describe_domains(all, history),
        .speeds = given_speeds(all),
        .probe_share = settings->probe_share_percent / 100,
        .probe_count = settings->probe_count,
        .miss_threshold = settings->miss_threshold,
        .break_even_ns = break_even_ns < 0 ? 0 : (uint64_t)BASE_MAX(break_even_ns, 1),
        .swept_break_even_ns = policy_calibrated_break_even_ns(),
        .fault_cost_ns = job_current ? job_current->fault_cost_ns : 0,
        .spread = settings->placement == SETTINGS_PLACEMENT_SPREAD,
    };
}

static void start_cache(const struct loop_history *history)
{
    const struct topo_domains *all = topo_domains();
    struct loop_memory *memory = history->memory;
    policy_cache_init(&memory->cache, &history->machine);
    for (unsigned d = 0; all->speeds_calibrated && !all->speeds_given && d < all->count; d++)
        policy_cache_assume_speed(&memory->cache, d, all->items[d].speed);
    team_remember_loop(history->key, &history->machine, &memory->cache, &memory->lock);
}

/* Counting costs system calls, and tells only which cache suits a loop. */
static bool is_worth_counting(const struct policy_machine *machine)
{
    return !machine->spread && policy_spans_nodes(machine) &&
           (settings_get()->events || policy_caches_differ(machine));
}

static struct loop_history *make_history(const struct team_thread *self, const void *key)
{
    struct loop_history *history = team_alloc(sizeof *history + self->size * sizeof *history->domain_of);
    history->key = key;
    history->team_size = self->size;
    for (unsigned thread = 0; thread < self->size; thread++)
        history->domain_of[thread] = self->layout->seats[thread].position.domain;
    history->machine = describe_machine(history);
    size_t samples_at = offsetof(struct loop_memory, cache) + policy_cache_size(&history->machine);
    history->memory = team_alloc(samples_at + history->machine.domain_count * sizeof(struct policy_sample));
    history->memory->samples = (struct policy_sample *)((char *)history->memory + samples_at);
    history->counts_events = is_worth_counting(&history->machine);
    start_cache(history);
    return history;
}

struct loop_history *loop_history_of(const struct team_thread *self, const void *key)
{
    _Atomic(struct loop_history *) *bucket = &histories[(uintptr_t)key / 4 % BUCKETS];
    /* Pairs with the release below. */
    struct loop_history *first = atomic_load_explicit(bucket, memory_order_acquire);
    for (struct loop_history *history = first; history; history = history->next)
        if (history->key == key && has_seating(history, self))
            return history;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    /* Two teams that race here make one each. The later one hides the other, which does no harm. */
    struct loop_history *history = make_history(self, key);
    history->next = first;
    while (!atomic_compare_exchange_weak_explicit(bucket, &history->next, history, memory_order_acq_rel,
                                                  memory_order_acquire))
        continue;
    return history;
}
