#include "runtime/policy/balancer.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/caller.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "runtime/policy/remember.h"
#include "runtime/settings/settings.h"
#include "runtime/sync/lock.h"
#include "runtime/topo/topo.h"

static struct policy_balancer decision;
static const struct topo_domains *_Atomic decided_for;

/* Only the main thread uses these. */
static struct policy_trial trial;
static uint64_t last_barrier_ns;
static bool team_is_cut;
static bool awaits_region;

static _Atomic enum policy_strategy strategy_in_force;
static _Atomic bool has_given_up;
static struct sync_lock last_trial_lock;
static struct policy_trial last_trial;

static unsigned node_of(const struct policy_cpu *cpu)
{
    return topo_domains()->items[cpu->domain].node;
}

static void choose(struct policy_balancer *balance)
{
    for (unsigned i = 0; i < balance->cpu_count; i++)
        balance->speeds[i] = balance->cpus[i].speed;
    bool unequal = policy_balance_level(balance->speeds, balance->cpu_count);
    balance->finding = unequal ? POLICY_CPUS_UNEQUAL : POLICY_CPUS_EQUAL;
    balance->team = policy_balance_choose(balance->speeds, balance->cpu_count, balance->threads);
}

static double median(double a, double b, double c)
{
    return BASE_MAX(BASE_MIN(a, b), BASE_MIN(BASE_MAX(a, b), c));
}

/* A brief disturbance must not decide the whole run. So we measure again, and if that gives another team
 * size, we take the median of three measurements. */
static void confirm(struct policy_balancer *balance)
{
    unsigned count;
    enum policy_speeds_source source;
    unsigned first_size = balance->team.size;
    struct policy_cpu *first = balance->cpus;
    struct policy_cpu *second = policy_speeds_of_cpus(&count, &source);
    balance->cpus = second;
    choose(balance);
    bool agree = balance->team.size == first_size;
    struct policy_cpu *third = agree ? NULL : policy_speeds_of_cpus(&count, &source);
    for (unsigned i = 0; i < count; i++)
        second[i].speed = agree ? (first[i].speed + second[i].speed) / 2
                                : median(first[i].speed, second[i].speed, third[i].speed);
    choose(balance);
    free(first);
    free(third);
}

/* Serial code runs where thread 0 does. Its domain goes first, and each domain's threads have consecutive
 * numbers. */
static void put_home_first(struct policy_balancer *balance)
{
    struct policy_cpu *cpus = balance->cpus;
    unsigned home = 0;
    for (unsigned i = 0; i < balance->cpu_count && node_of(&cpus[i]) == 0; i++)
        if (balance->speeds[i] > balance->speeds[home])
            home = i;
    struct policy_cpu *sorted = base_alloc(balance->cpu_count, sizeof *sorted);
    unsigned count = 0;
    sorted[count++] = cpus[home];
    for (int elsewhere = 0; elsewhere <= 1; elsewhere++)
        for (unsigned i = 0; i < balance->cpu_count; i++)
            if (i != home && (cpus[i].domain != cpus[home].domain) == elsewhere)
                sorted[count++] = cpus[i];
    free(cpus);
    balance->cpus = sorted;
}

static void measure(struct policy_balancer *balance)
{
    balance->cpus = policy_speeds_of_cpus(&balance->cpu_count, &balance->source);
    balance->speeds = base_alloc(balance->cpu_count, sizeof *balance->speeds);
    balance->threads = base_alloc(balance->cpu_count, sizeof *balance->threads);
    if (settings_get()->placement == SETTINGS_PLACEMENT_ORIGIN)
        while (node_of(&balance->cpus[balance->cpu_count - 1]) != 0)
            balance->cpu_count--;
    choose(balance);
    if (balance->finding == POLICY_CPUS_UNEQUAL && balance->source == POLICY_SPEEDS_MEASURED)
        confirm(balance);
    put_home_first(balance);
    choose(balance);
    balance->unshared = balance->team.size > balance->cpu_count && policy_remember_recall_unshared();
    if (balance->unshared) {
        balance->team =
            (struct policy_balance){balance->cpu_count, balance->team.efficiency / balance->team.gain, 1};
        for (unsigned i = 0; i < balance->cpu_count; i++)
            balance->threads[i] = 1;
    }
}

static void decide(void)
{
    BASE_CALLER_KEEP_FP;
    struct base_caller caller = base_caller_save();
    decision.team = (struct policy_balance){policy_remember_team_size(), 1, 1};
    if (topo_binding() != TOPO_BIND_DOMAINS)
        decision.finding = POLICY_CPUS_PLACED;
    else if (topo_default_team_size() < topo_cpu_count())
        decision.finding = POLICY_CPUS_UNDER_QUOTA;
    else
        measure(&decision);
    atomic_store_explicit(&decided_for, topo_domains(), memory_order_release);
    base_caller_restore(caller);
}

const struct policy_balancer *policy_balancer_known(void)
{
    const struct topo_domains *domains =
        atomic_load_explicit(&decided_for, memory_order_acquire); /* decide */
    /* The child of a job's fork has other domains, and goes without. */
    return domains && domains == topo_domains() ? &decision : NULL;
}

const struct policy_balancer *policy_balancer_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (BASE_LIKELY(!settings_get()->balance))
        return NULL;
    pthread_once(&once, decide);
    return policy_balancer_known();
}

/* If a domain's CPUs are alike and none is shared, the kernel chooses better, as it knows the hyperthreads.
 */
static bool needs_own_cpu(const struct policy_balancer *balance, const unsigned *threads, unsigned cpu)
{
    for (unsigned i = 0; i < balance->cpu_count; i++)
        if (balance->cpus[i].domain == balance->cpus[cpu].domain &&
            (threads[i] > 1 || balance->speeds[i] != balance->speeds[cpu]))
            return true;
    return false;
}

/* The speed that a strategy assumes for a CPU. One with 0 gets no thread. */
static double assumed_speed(enum policy_strategy strategy, unsigned cpu, double slowest)
{
    if (strategy == POLICY_FAST_CPUS_ONLY && decision.speeds[cpu] == slowest)
        return 0;
    return strategy == POLICY_ONE_THREAD_A_CPU || decision.unshared ? 1 : decision.speeds[cpu];
}

static double slowest_speed(void)
{
    double slowest = decision.speeds[0];
    for (unsigned i = 0; i < decision.cpu_count; i++)
        slowest = BASE_MIN(slowest, decision.speeds[i]);
    return slowest;
}

/* Returns the number of threads on each CPU. Release it with free(). */
static unsigned *distribute(unsigned size, const struct job_nodes *nodes, enum policy_strategy strategy)
{
    const double unusable = 1e-30;
    double *speeds = base_alloc(decision.cpu_count, sizeof *speeds), slowest = slowest_speed();
    for (unsigned i = 0; i < decision.cpu_count; i++) {
        double speed =
            job_nodes_has(nodes, node_of(&decision.cpus[i])) ? assumed_speed(strategy, i, slowest) : 0;
        speeds[i] = BASE_MAX(speed, unusable);
    }
    unsigned first = 0, *threads = base_alloc(decision.cpu_count, sizeof *threads);
    while (speeds[first] == unusable)
        first++;
    policy_balance_distribute(speeds + first, decision.cpu_count - first, size, threads + first);
    free(speeds);
    return threads;
}

void policy_balancer_bind(unsigned size, struct policy_binding *bindings, const struct job_nodes *nodes,
                          enum policy_strategy strategy)
{
    unsigned *threads = distribute(size, nodes, strategy);
    for (unsigned i = 0; i < decision.cpu_count; i++) {
        struct policy_binding binding = {.domain = decision.cpus[i].domain};
        if (needs_own_cpu(&decision, threads, i)) {
            binding.cpu = (uint16_t)(decision.cpus[i].number + 1);
            binding.cpu_mates = (uint16_t)(threads[i] - 1);
        }
        for (unsigned k = 0; k < threads[i]; k++)
            *bindings++ = binding;
    }
    free(threads);
}

double policy_balancer_speed_of(struct policy_binding binding)
{
    bool unequal = policy_balancer_known() && decision.finding == POLICY_CPUS_UNEQUAL;
    for (unsigned i = 0; unequal && i < decision.cpu_count; i++)
        if (decision.cpus[i].domain == binding.domain &&
            (binding.cpu == 0 || binding.cpu == decision.cpus[i].number + 1))
            return decision.speeds[i] / (binding.cpu_mates + 1);
    return unequal || topo_domains()->speeds_given ? policy_speeds_known()->of_domain[binding.domain] : 0;
}

enum policy_strategy policy_balancer_strategy(void)
{
    return atomic_load_explicit(&strategy_in_force, memory_order_relaxed);
}

unsigned policy_balancer_fit(unsigned size)
{
    enum policy_strategy strategy = policy_balancer_strategy();
    if (strategy == POLICY_BY_CPU_SPEED)
        return size;
    unsigned used = 0;
    double slowest = slowest_speed();
    for (unsigned i = 0; i < decision.cpu_count; i++)
        used += assumed_speed(strategy, i, slowest) > 0;
    return BASE_MIN(size, used);
}

void policy_balancer_begin_region(bool is_cut)
{
    team_is_cut = is_cut;
    awaits_region = false;
    last_barrier_ns = base_clock_ns();
}

bool policy_balancer_meet(const void *site, unsigned spins, bool dynamic)
{
    if (awaits_region || atomic_load_explicit(&has_given_up, memory_order_relaxed))
        return false;
    BASE_CALLER_KEEP_FP;
    uint64_t now = base_clock_ns();
    unsigned trials = trial.trials;
    bool changed =
        policy_trial_meet(&trial, (struct policy_barrier){site, now - BASE_MIN(last_barrier_ns, now), spins});
    last_barrier_ns = now;
    if (changed) {
        atomic_store_explicit(&strategy_in_force, trial.strategy, memory_order_relaxed);
        awaits_region = team_is_cut;
    }
    if (trial.trials != trials) {
        sync_lock_acquire(&last_trial_lock);
        last_trial = trial;
        sync_lock_release(&last_trial_lock);
        if (policy_trial_regrets_sharing(&trial) && !dynamic)
            policy_remember_note_unshared();
    }
    return changed && !team_is_cut;
}

void policy_balancer_give_up(void)
{
    atomic_store_explicit(&has_given_up, true, memory_order_relaxed);
}

struct policy_trial policy_balancer_last_trial(void)
{
    sync_lock_acquire(&last_trial_lock);
    struct policy_trial copy = last_trial;
    sync_lock_release(&last_trial_lock);
    return copy;
}
