#include "runtime/team/balance.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "runtime/heap/heap.h"
#include "runtime/policy/hetprobe.h"
#include "runtime/settings/settings.h"
#include "runtime/team/caller.h"
#include "runtime/team/memory.h"
#include "runtime/team/remember.h"
#include "runtime/team/trial.h"

static struct team_balance decision;
static const struct topo_domains *_Atomic decided_for;

static unsigned node_of(const struct team_cpu *cpu)
{
    return topo_domains()->items[cpu->domain].node;
}

static void choose(struct team_balance *balance)
{
    for (unsigned i = 0; i < balance->cpu_count; i++)
        balance->speeds[i] = balance->cpus[i].speed;
    bool unequal = policy_balance_level(balance->speeds, balance->cpu_count);
    balance->finding = unequal ? TEAM_BALANCE_UNEQUAL : TEAM_BALANCE_EQUAL;
    balance->team = policy_balance_choose(balance->speeds, balance->cpu_count, balance->threads);
}

static double median(double a, double b, double c)
{
    return BASE_MAX(BASE_MIN(a, b), BASE_MIN(BASE_MAX(a, b), c));
}

/* A passing disturbance must not shape the whole run. So a second measurement has to give the same team, or
 * else a third settles it. */
static void confirm(struct team_balance *balance)
{
    unsigned count;
    enum team_speeds_source source;
    unsigned first_size = balance->team.size;
    struct team_cpu *first = balance->cpus;
    struct team_cpu *second = team_speeds_of_cpus(&count, &source);
    balance->cpus = second;
    choose(balance);
    bool agree = balance->team.size == first_size;
    struct team_cpu *third = agree ? NULL : team_speeds_of_cpus(&count, &source);
    for (unsigned i = 0; i < count; i++)
        second[i].speed = agree ? (first[i].speed + second[i].speed) / 2
                                : median(first[i].speed, second[i].speed, third[i].speed);
    choose(balance);
    free(first);
    free(third);
}

/* Serial code runs where thread 0 does. Its domain goes first, so that each domain's threads are a run. */
static void put_home_first(struct team_balance *balance)
{
    struct team_cpu *cpus = balance->cpus;
    unsigned home = 0;
    for (unsigned i = 0; i < balance->cpu_count && node_of(&cpus[i]) == 0; i++)
        if (balance->speeds[i] > balance->speeds[home])
            home = i;
    struct team_cpu *sorted = base_alloc(balance->cpu_count, sizeof *sorted);
    unsigned count = 0;
    sorted[count++] = cpus[home];
    for (int elsewhere = 0; elsewhere <= 1; elsewhere++)
        for (unsigned i = 0; i < balance->cpu_count; i++)
            if (i != home && (cpus[i].domain != cpus[home].domain) == elsewhere)
                sorted[count++] = cpus[i];
    free(cpus);
    balance->cpus = sorted;
}

static void measure(struct team_balance *balance)
{
    balance->cpus = team_speeds_of_cpus(&balance->cpu_count, &balance->source);
    balance->speeds = base_alloc(balance->cpu_count, sizeof *balance->speeds);
    balance->threads = base_alloc(balance->cpu_count, sizeof *balance->threads);
    if (settings_get()->placement == SETTINGS_PLACEMENT_ORIGIN)
        while (node_of(&balance->cpus[balance->cpu_count - 1]) != 0)
            balance->cpu_count--;
    choose(balance);
    if (balance->finding == TEAM_BALANCE_UNEQUAL && balance->source == TEAM_SPEEDS_MEASURED)
        confirm(balance);
    put_home_first(balance);
    choose(balance);
    balance->unshared = balance->team.size > balance->cpu_count && team_remember_recall_unshared();
    if (balance->unshared) {
        balance->team =
            (struct policy_balance){balance->cpu_count, balance->team.efficiency / balance->team.gain, 1};
        for (unsigned i = 0; i < balance->cpu_count; i++)
            balance->threads[i] = 1;
    }
}

unsigned team_plain_size(void)
{
    if (!job_current)
        return topo_cpu_count();
    team_remember_size_team();
    return topo_default_team_size();
}

static void decide(void)
{
    struct team_caller caller = team_caller_save();
    decision.team = (struct policy_balance){team_plain_size(), 1, 1};
    if (topo_binding() != TOPO_BIND_DOMAINS)
        decision.finding = TEAM_BALANCE_PLACES;
    else if (topo_default_team_size() < topo_cpu_count())
        decision.finding = TEAM_BALANCE_QUOTA;
    else
        measure(&decision);
    atomic_store_explicit(&decided_for, topo_domains(), memory_order_release);
    team_caller_restore(caller);
}

const struct team_balance *team_balance_known(void)
{
    const struct topo_domains *domains =
        atomic_load_explicit(&decided_for, memory_order_acquire); /* decide */
    /* The child of a job's fork has other domains, and goes without. */
    return domains && domains == topo_domains() ? &decision : NULL;
}

static const struct team_balance *wanted_balance(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (BASE_LIKELY(!settings_get()->balance))
        return NULL;
    pthread_once(&once, decide);
    return team_balance_known();
}

unsigned team_default_size(void)
{
    const struct team_balance *balance = wanted_balance();
    return balance ? balance->team.size : team_plain_size();
}

/* Where a domain's CPUs are alike and none is shared, the kernel chooses better: it knows the hyperthreads.
 */
static bool needs_own_cpu(const struct team_balance *balance, const unsigned *threads, unsigned cpu)
{
    for (unsigned i = 0; i < balance->cpu_count; i++)
        if (balance->cpus[i].domain == balance->cpus[cpu].domain &&
            (threads[i] > 1 || balance->speeds[i] != balance->speeds[cpu]))
            return true;
    return false;
}

/* Returns the threads on each CPU. One whose speed is 0 gets none. */
static unsigned *deal(const double *speeds, unsigned cpu_count, unsigned size)
{
    const double never = 1e-30;
    unsigned first = 0;
    while (speeds[first] == 0)
        first++;
    double *usable = base_alloc(cpu_count, sizeof *usable);
    for (unsigned i = 0; i < cpu_count; i++)
        usable[i] = BASE_MAX(speeds[i], never);
    unsigned *threads = base_alloc(cpu_count, sizeof *threads);
    policy_balance_deal(usable + first, cpu_count - first, size, threads + first);
    free(usable);
    return threads;
}

bool team_balance_applies(const struct team *team)
{
    const struct team_balance *balance = team->level == 1 ? wanted_balance() : NULL;
    return balance && balance->finding == TEAM_BALANCE_UNEQUAL &&
           topo_domains()->items[team->parent_position.domain].node == 0;
}

void team_balance_bindings(struct team *team, struct team_binding *seats, uint64_t nodes)
{
    team->way = team->on_trial ? team_trial_way() : POLICY_WAY_BY_SPEED;
    if (team_balance_applies(team))
        team_balance_deal(team->size, seats, team->spans ? nodes : 1, team->way);
}

static double slowest_speed(void)
{
    double slowest = decision.speeds[0];
    for (unsigned i = 0; i < decision.cpu_count; i++)
        slowest = BASE_MIN(slowest, decision.speeds[i]);
    return slowest;
}

static double speed_in(enum policy_way way, double speed, double slowest)
{
    if (way == POLICY_WAY_FAST_ONLY && speed == slowest)
        return 0;
    return way == POLICY_WAY_ONE_EACH || decision.unshared ? 1 : speed;
}

unsigned team_balance_cpus_used(enum policy_way way)
{
    unsigned count = 0;
    double slowest = slowest_speed();
    for (unsigned i = 0; i < decision.cpu_count; i++)
        count += speed_in(way, decision.speeds[i], slowest) > 0;
    return count;
}

void team_balance_deal(unsigned size, struct team_binding *seats, uint64_t nodes, enum policy_way way)
{
    double slowest = slowest_speed();
    const struct team_balance *balance = &decision;
    double *speeds = base_alloc(balance->cpu_count, sizeof *speeds);
    for (unsigned i = 0; i < balance->cpu_count; i++)
        speeds[i] = nodes >> node_of(&balance->cpus[i]) & 1 ? speed_in(way, balance->speeds[i], slowest) : 0;
    unsigned *threads = deal(speeds, balance->cpu_count, size);
    free(speeds);
    for (unsigned i = 0; i < balance->cpu_count; i++) {
        struct team_position position = {.domain = balance->cpus[i].domain, .binding = TOPO_BIND_DOMAINS};
        if (needs_own_cpu(balance, threads, i)) {
            position.cpu = (uint16_t)(balance->cpus[i].number + 1);
            position.cpu_mates = (uint16_t)(threads[i] - 1);
        }
        for (unsigned k = 0; k < threads[i]; k++)
            seats++->position = position;
    }
    free(threads);
}

/* NULL unless speeds are given or measured, and differ. */
static const struct team_balance *unequal_cpus(void)
{
    const struct team_balance *balance = team_balance_known();
    return balance && balance->finding == TEAM_BALANCE_UNEQUAL ? balance : NULL;
}

static double thread_speed(const struct team_position *position)
{
    const struct team_balance *balance = unequal_cpus();
    for (unsigned i = 0; balance && i < balance->cpu_count; i++)
        if (balance->cpus[i].domain == position->domain &&
            (position->cpu == 0 || position->cpu == balance->cpus[i].number + 1))
            return balance->speeds[i] / (position->cpu_mates + 1);
    return team_speeds_known()->of_domain[position->domain];
}

void team_balance_weigh(struct team *team)
{
    team->reseated = false;
    heap_free(team->weights);
    team->weights = NULL;
    if (team->size == 1 || !(unequal_cpus() || topo_domains()->speeds_given))
        return;
    uint64_t *sums = team_alloc((team->size + 1) * sizeof *sums);
    bool equal = true;
    for (unsigned number = 0; number < team->size; number++) {
        double speed = thread_speed(&team->layout->seats[number].position);
        sums[number + 1] = sums[number] + (uint64_t)BASE_MAX(speed * POLICY_FULL_WEIGHT + 0.5, 1);
        equal &= sums[number + 1] - sums[number] == sums[1];
    }
    if (equal)
        heap_free(sums);
    else
        team->weights = sums;
}
