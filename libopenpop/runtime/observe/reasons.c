#include "runtime/observe/reasons.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "runtime/settings/settings.h"

/* Adds a sentence to the reason. */
__attribute__((format(printf, 2, 3))) static void say(struct observe_reason *words, const char *format, ...)
{
    size_t used = strlen(words->reason);
    if (used > 0 && used + 1 < sizeof words->reason)
        words->reason[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words->reason + used, sizeof words->reason - used, format, arguments);
    va_end(arguments);
}

static void explain_speeds(const struct policy_balancer *balance, struct observe_reason *words)
{
    double slowest = 1;
    for (unsigned i = 0; i < balance->cpu_count; i++)
        slowest = BASE_MIN(slowest, balance->cpus[i].speed);
    say(words, "By %s, the slowest of %u CPUs has %.0f%% of the fastest's speed.",
        balance->source == POLICY_SPEEDS_GIVEN      ? "OPENPOP_SPEEDS"
        : balance->source == POLICY_SPEEDS_MEASURED ? "measurement"
                                                    : "the kinds of core",
        balance->cpu_count, 100 * slowest);
}

static void explain_trial(struct observe_reason *words)
{
    struct policy_trial trial = policy_balancer_last_trial();
    if (trial.trials == 0)
        return;
    say(words,
        "In the last trial the threads met %.0f times a second placed by speed, %.0f times placed evenly, "
        "and %.0f times without the slowest CPUs.",
        trial.rates[POLICY_BY_CPU_SPEED], trial.rates[POLICY_ONE_THREAD_A_CPU],
        trial.rates[POLICY_FAST_CPUS_ONLY]);
    if (policy_trial_regrets_sharing(&trial) && !policy_team_smallest_cut())
        say(words, "Sharing CPUs costs this program more than it gains: see --remember.");
    if (trial.best != POLICY_BY_CPU_SPEED)
        words->decision = trial.best == POLICY_ONE_THREAD_A_CPU ? "one each" : "fast only";
}

void observe_explain_balance(const struct policy_balancer *balance, struct observe_reason *words)
{
    *words = (struct observe_reason){.decision = "off"};
    if (balance->finding == POLICY_CPUS_PLACED) {
        say(words, "OMP_PLACES, OMP_PROC_BIND or GOMP_CPU_AFFINITY decides where threads run.");
        return;
    }
    if (balance->finding == POLICY_CPUS_UNDER_QUOTA) {
        say(words, job_current ? "The remembered placement sizes the team for one node."
                               : "The CPU quota does not let the program use all of its CPUs at once.");
        return;
    }
    explain_speeds(balance, words);
    words->decision = balance->team.gain > 1 ? "by speed" : "one each";
    if (balance->team.gain > 1)
        say(words,
            "A default team of %u, placed by speed, should run static loops %.2f times as fast as one thread "
            "on each CPU.",
            balance->team.size, balance->team.gain);
    else if (balance->unshared)
        say(words, "An earlier run lost by sharing CPUs, so each gets one thread.");
    else
        say(words, "Another team would gain too little, so each CPU gets one thread.");
    say(words, "A team whose size was chosen keeps it.");
    explain_trial(words);
}

void observe_explain_shrinking(struct observe_reason *words)
{
    unsigned smallest = policy_team_smallest_cut();
    *words = (struct observe_reason){.decision = smallest ? "shrunk" : "kept"};
    if (smallest)
        say(words, "Regions ran with a team as small as %u, so that no thread had to share a CPU.", smallest);
    else
        say(words, "A team shrinks only under OMP_DYNAMIC=true, when a region comes again while its threads "
                   "have to share CPUs.");
}

void observe_explain_waiting(const struct sync_wakeup *wakeup, struct observe_reason *words)
{
    *words = (struct observe_reason){0};
    say(words, "A waiting thread spins for %.2f ms before it sleeps.", (double)wakeup->awake_ns / 1e6);
    if (wakeup->calibrated) {
        words->decision = "calibrated";
        say(words, "The calibration says so.");
    } else if (wakeup->latency_ns > 0) {
        words->decision = "estimated";
        say(words, "Of the last wake-ups, nine in ten took at most %.1f us.",
            (double)wakeup->latency_ns / 1e3);
    } else {
        words->decision = "unmeasured";
        say(words, "Threads were woken fewer than %d times, too few to time.", SYNC_WAKEUP_SAMPLES);
    }
}

static void explain_faults(const struct observe_verdict *verdict, struct observe_reason *words)
{
    const struct policy_cache *cache = &verdict->cache;
    if (isinf(cache->fault_period_ns)) {
        say(words, "No measured iteration waited for a page.");
        return;
    }
    bool below = cache->fault_period_ns < cache->break_even_ns;
    say(words, "Threads computed for %.0f us between page faults, %s the break-even of %.0f us.",
        cache->fault_period_ns / 1000, below ? "less than" : "more than", cache->break_even_ns / 1000);
    if (below && verdict->spread)
        say(words, "Placement 'spread' keeps every node in use.");
    else if (below && cache->settling)
        say(words, "That may be only the first transfer of the data.");
}

static void explain_node(const struct policy_cache *cache, struct observe_reason *words)
{
    static const char *const criteria[] = {
        [POLICY_BY_SPEED] = "by measured speed, without hardware counters",
        [POLICY_BY_THROUGHPUT] = "for its throughput, as the loop seldom misses the cache",
        [POLICY_BY_CACHE] = "for its caches, as the loop often misses them",
    };
    say(words,
        "Sharing its pages costs more than further nodes give, so the loop runs on node %d, chosen %s.",
        cache->node, criteria[cache->criterion]);
    if (cache->counted.instructions > 0)
        say(words, "The counters gave %.3g misses for each thousand instructions, against a threshold of %g.",
            1000 * (double)cache->counted.misses / (double)cache->counted.instructions,
            settings_get()->miss_threshold);
}

void observe_explain_loop(const struct observe_verdict *verdict, struct observe_reason *words)
{
    const struct policy_cache *cache = &verdict->cache;
    *words = (struct observe_reason){.decision = "split"};
    if (!verdict->known) {
        words->decision = "unmeasured";
        say(words, "The loop had too few iterations to probe, or no measurement of it ended.");
        return;
    }
    if (cache->resumed)
        say(words, "The loop began with the decision that an earlier run remembered.");
    if (verdict->spans_nodes && (!cache->resumed || isfinite(cache->fault_period_ns)))
        explain_faults(verdict, words);
    if (cache->node != POLICY_ALL_NODES) {
        words->decision = "one node";
        explain_node(cache, words);
    } else if (cache->mode == POLICY_POOL) {
        words->decision = "dynamic";
        say(words, "No fixed split keeps the threads equally busy, so they take chunks as they come.");
    } else if (verdict->given_speeds) {
        say(words, "Each thread's part follows OPENPOP_SPEEDS.");
    } else if (cache->brief) {
        say(words, "The loop is too short for speeds to matter, so the threads get equal parts.");
    } else {
        say(words, "Each thread's part follows the measured speed of its domain.");
        if (cache->has_tail)
            say(words, "That alone left some threads waiting, so whoever is free takes the last eighth.");
    }
}

static void mention_fallbacks(const struct observe_region *region, struct observe_reason *words)
{
    unsigned loops = 0;
    unsigned fallbacks = 0;
    for (struct observe_loop *loop = region->loops; loop; loop = loop->code.next) {
        struct observe_verdict *verdict = loop->verdict;
        pthread_mutex_lock(&verdict->lock);
        loops++;
        fallbacks += verdict->known && verdict->cache.node != POLICY_ALL_NODES;
        pthread_mutex_unlock(&verdict->lock);
    }
    if (loops == 0)
        say(words, "It has no loop under HetProbe, so its own schedules divide the work.");
    else
        say(words, "HetProbe keeps %u of its %u loops on one node.", fallbacks, loops);
}

static const char *how_many(unsigned used)
{
    return used <= 1 ? "one node" : used == observe_node_count() ? "all nodes" : "some nodes";
}

static void explain_fallback(const struct policy_decision *decision, struct observe_reason *words)
{
    const struct policy_epoch *before = &decision->before;
    say(words, "%u nodes took %.0f ms for what one would do in about %.0f ms.",
        job_nodes_count(&before->nodes), before->wall_ns / 1e6, before->alone_ns / 1e6);
    if (before->settling_ns >= 1e6)
        say(words, "%.0f ms of that went to the first transfer of the data.", before->settling_ns / 1e6);
    say(words, "Lately they have lost more by waiting for pages and for one another than they gain.");
    if (before->work_ns < policy_prices_of_job().break_even_ns * before->faults)
        say(words, "Threads computed for %.0f us between page faults, less than the break-even of %.0f us.",
            before->work_ns / before->faults / 1000, policy_prices_of_job().break_even_ns / 1000);
    if (policy_governor_misses() < 0)
        say(words, "The choice of node goes by speed, without hardware counters.");
    else
        say(words, "Hardware counters saw %.2g misses for each thousand instructions.",
            policy_governor_misses());
}

void observe_explain_decision(const struct policy_decision *decision, struct observe_reason *words)
{
    const struct policy_epoch *epoch = &decision->epoch;
    words->decision = how_many(job_nodes_count(&epoch->nodes));
    if (epoch->cause == POLICY_START)
        say(words, "Every node is tried at first.");
    else if (epoch->cause == POLICY_REMEMBERED)
        say(words, "An earlier run of the program chose these nodes.");
    else if (epoch->cause == POLICY_LARGE_TEAM)
        say(words, "The team has far more threads than the job has CPUs, and moving them would take long.");
    else if (epoch->cause == POLICY_LONG_REGION)
        say(words, "The region is long enough to be placed by itself, and keeps the nodes that it was on.");
    else if (epoch->cause == POLICY_NEEDS_ORIGIN)
        say(words,
            "After %.0f ms on node %u, system calls and pages that went to the origin cost more than that "
            "node gained.",
            decision->before.wall_ns / 1e6, job_nodes_first(&decision->before.nodes));
    else if (epoch->cause == POLICY_RETRY)
        say(words,
            "After %.1f s on one node, the program may have changed phase, so every node is tried again.",
            decision->before.wall_ns / 1e9);
    else
        explain_fallback(decision, words);
    if (job_nodes_count(&epoch->nodes) > 1)
        say(words, "They have taken %.0f ms for what one would do in about %.0f ms.", epoch->wall_ns / 1e6,
            epoch->alone_ns / 1e6);
}

void observe_explain_region(const struct observe_region *region, struct observe_reason *words)
{
    enum settings_placement placement = settings_get()->placement;
    struct policy_decision decision;
    unsigned nodes = observe_node_count();
    struct job_nodes visited = job_atomic_nodes_load(&region->calls->nodes);
    unsigned used = job_nodes_count(&visited);
    *words = (struct observe_reason){.decision = how_many(used)};
    if (nodes == 1) {
        say(words, "The program runs on one machine.");
    } else if (placement == SETTINGS_PLACEMENT_ORIGIN) {
        say(words, "Placement 'origin' keeps every thread on the first node.");
    } else if (atomic_load(&region->calls->spans) &&
               policy_governor_decision_of(region->code.address, &decision)) {
        observe_explain_decision(&decision, words);
        mention_fallbacks(region, words);
    } else if (used <= 1) {
        say(words, "The team has one thread, is nested, or is bound to the places of one node.");
    } else {
        say(words, "Placement '%s' puts the team on %u of %u nodes.",
            placement == SETTINGS_PLACEMENT_SPREAD ? "spread" : "auto", used, nodes);
        mention_fallbacks(region, words);
    }
}
