#include "runtime/team/placement.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "runtime/policy/calibration.h"
#include "runtime/policy/counters.h"
#include "runtime/settings/settings.h"
#include "runtime/team/balance.h"
#include "runtime/team/binding.h"
#include "runtime/team/governor.h"

/* The counters run for the first regions, until this much time has passed or the team moves. */
#define COUNTING_NS 20000000

_Atomic uint32_t team_placement_decisions;
static _Atomic bool given_up;
static struct team_governor *_Atomic the_governor;

/* NULL if there is none, as in the child of a fork, or it has given up. */
static struct team_governor *acting(void)
{
    return job_current && !atomic_load(&given_up) ? the_governor : NULL;
}

static struct team_governor *locked(struct team_governor *governor)
{
    if (governor)
        pthread_mutex_lock(&governor->lock);
    return governor;
}

static bool has_fallen_back(struct team_governor *governor)
{
    enum policy_cause cause = policy_scopes_placement(&governor->scopes)->stint.cause;
    return cause == POLICY_THRASHING || cause == POLICY_TRANSFER;
}

static void choose_again(struct team_governor *governor)
{
    policy_placement_rechoose(policy_scopes_placement(&governor->scopes), &governor->job);
    team_governor_announce(governor);
}

/* Speeds are measured only once they decide something, and while the team waits. */
static void measure_speeds(struct team_governor *governor)
{
    if (!has_fallen_back(governor) || job_current->crowded ||
        team_speeds_known()->source != TEAM_SPEEDS_HINTED)
        return;
    team_speeds();
    team_governor_describe_nodes(governor);
    choose_again(governor);
}

static bool has_a_say(const struct team *team)
{
    return team->spans && job_current && settings_get()->placement == SETTINGS_PLACEMENT_AUTO &&
           settings_get()->migration && !atomic_load(&given_up);
}

static void note_places(struct team_governor *governor, const struct team *team)
{
    free(governor->placed);
    governor->placed = NULL;
    if (team->parent_position.binding != TOPO_BIND_PLACES)
        return;
    governor->placed = base_alloc(team->size, sizeof *governor->placed);
    for (unsigned number = 0; number < team->size; number++)
        governor->placed[number] = team_choose_position(team, number);
}

/* The spanning team moves at its next barrier, which cannot come before this team's region has ended. */
static void follow(const struct team *team, struct team_binding *seats)
{
    struct team_governor *governor = acting();
    if (!governor)
        return;
    const struct team_thread *ancestor = team_spanning_ancestor(team);
    unsigned home = team->parent_position.domain;
    if (team_placement_is_due(ancestor->team)) {
        pthread_mutex_lock(&governor->lock);
        if (!team_governor_waits(governor) && ancestor->number < governor->job.team_size)
            home = team_governor_domain(governor, ancestor->number);
        pthread_mutex_unlock(&governor->lock);
    }
    const struct topo_domain *domains = topo_domains()->items;
    for (unsigned number = 0; number < team->size; number++) {
        seats[number].position = team_choose_position(team, number);
        if (domains[seats[number].position.domain].node != domains[home].node)
            team_displace(&seats[number].position, home);
    }
}

void team_placement_apply(struct team *team, struct team_binding *seats)
{
    team->placement_seen = atomic_load_explicit(&team_placement_decisions, memory_order_relaxed);
    if (team->follows)
        follow(team, seats);
    if (!has_a_say(team))
        return;
    if (!the_governor)
        the_governor = team_governor_start();

    bool balanced = team_balance_applies(team);
    struct team_governor *governor = locked(the_governor);
    governor->balanced = balanced;
    unsigned size_before = governor->job.team_size;
    governor->job.team_size = team->size;
    note_places(governor, team);
    if (size_before != team->size) {
        policy_scopes_resize(&governor->scopes, &governor->job, size_before);
        team_governor_announce(governor);
    }
    measure_speeds(governor);
    team->placement_seen = atomic_load_explicit(&team_placement_decisions, memory_order_relaxed);
    bool waits = team_governor_waits(governor);
    uint64_t nodes = waits ? governor->cut_for : governor->nodes;
    bool all = nodes == policy_placement_all(&governor->job);
    if (governor->summoned)
        job_current->migration.force(NULL);
    governor->applied = !waits;
    governor->summoned = false;
    if (!all)
        team_governor_bind(governor, nodes, seats);
    pthread_mutex_unlock(&governor->lock);

    for (unsigned number = 0; all && number < team->size; number++)
        seats[number].position = team_choose_position(team, number);
    team_balance_bindings(team, seats, nodes);
}

unsigned team_placement_fit(const void *region, unsigned size, bool may_cut)
{
    struct team_governor *governor = locked(acting());
    if (!governor)
        return size;
    if (team_governor_waits(governor)) {
        /* The wait says nothing about the new nodes. */
        team_governor_end_window(governor);
        atomic_fetch_add_explicit(&team_placement_decisions, 1, memory_order_relaxed);
    }
    measure_speeds(governor);
    uint64_t nodes =
        governor->scopes.items[policy_scopes_find(&governor->scopes, region)].placement.stint.nodes;
    /* A team of one stays on the origin. */
    unsigned fitting = BASE_MAX(team_governor_cpus(governor, nodes), nodes & 1 ? 1U : 2U);
    bool cuts = may_cut && nodes != policy_placement_all(&governor->job) && fitting < size;
    governor->cut_for = cuts ? nodes : 0;
    governor->cut_size = cuts ? fitting : 0;
    pthread_mutex_unlock(&governor->lock);
    return cuts ? fitting : size;
}

static void start_counting(struct team_governor *governor)
{
    pthread_mutex_lock(&governor->lock);
    bool wanted = settings_get()->events || policy_placement_caches_differ(&governor->job);
    pthread_mutex_unlock(&governor->lock);
    governor->counting = wanted && job_current->migration.node() == 0 && policy_counters_start();
    governor->started_ns = base_clock_ns();
}

static void stop_counting(struct team_governor *governor)
{
    struct policy_counts counts = policy_counters_stop();
    governor->counting = false;
    if (counts.instructions == 0)
        return;
    pthread_mutex_lock(&governor->lock);
    governor->misses = 1000 * (double)counts.misses / (double)counts.instructions;
    governor->job.misses_often = governor->misses > settings_get()->miss_threshold;
    if (has_fallen_back(governor))
        choose_again(governor);
    pthread_mutex_unlock(&governor->lock);
}

void team_placement_begin_region(const void *region)
{
    struct team_governor *governor = acting();
    if (!governor)
        return;
    if (atomic_fetch_add(&governor->calls, 1) == 0)
        start_counting(governor);
    if (policy_scopes_find(&governor->scopes, region) != atomic_load(&governor->scope)) {
        pthread_mutex_lock(&governor->lock);
        team_governor_end_window(governor);
        policy_scopes_enter(&governor->scopes, policy_scopes_find(&governor->scopes, region));
        team_governor_announce(governor);
        pthread_mutex_unlock(&governor->lock);
    }
    atomic_store(&governor->region, region);
}

void team_placement_end_region(void)
{
    struct team_governor *governor = job_current ? the_governor : NULL;
    if (!governor)
        return;
    atomic_store(&governor->region, NULL);
    if (governor->counting && base_clock_ns() - governor->started_ns > COUNTING_NS)
        stop_counting(governor);
}

void team_placement_bound(void)
{
    struct team_governor *governor = acting();
    if (governor && governor->counting)
        stop_counting(governor);
}

void team_placement_give_up(void)
{
    struct team_governor *governor = locked(acting());
    if (job_current && !atomic_load(&given_up))
        atomic_store(&given_up, true);
    if (governor) {
        governor->given_up = true;
        pthread_mutex_unlock(&governor->lock);
    }
}

unsigned team_placement_list(struct policy_decision decisions[POLICY_DECISIONS])
{
    struct team_governor *governor = locked(job_current ? the_governor : NULL);
    if (!governor)
        return 0;
    unsigned count = policy_scopes_list(&governor->scopes, decisions);
    pthread_mutex_unlock(&governor->lock);
    return count;
}

bool team_placement_of_region(const void *region, struct policy_decision *decision)
{
    struct team_governor *governor = locked(acting());
    if (!governor)
        return false;
    *decision = policy_scopes_decision(&governor->scopes, policy_scopes_find(&governor->scopes, region));
    pthread_mutex_unlock(&governor->lock);
    return true;
}

double team_placement_break_even_ns(void)
{
    double given_us = settings_get()->fault_period_us;
    return given_us < 0 ? (double)policy_calibrated_break_even_ns() : 1000 * given_us;
}

double team_placement_misses(void)
{
    struct team_governor *governor = locked(job_current ? the_governor : NULL);
    if (!governor)
        return -1;
    double misses = governor->misses;
    pthread_mutex_unlock(&governor->lock);
    return misses;
}
