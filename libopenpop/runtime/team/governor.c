#include "runtime/team/governor.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "runtime/team/balance.h"
#include "runtime/team/binding.h"
#include "runtime/team/memory.h"
#include "runtime/team/remember.h"
#include "runtime/team/speeds.h"
#include "runtime/team/trace.h"

/* How long the team has to reach a barrier before it is summoned. */
#define GRACE_NS 2000000
/* Less work than this in a window is rounding, or a thread that only waits. */
#define IDLE_NS 20000

/* The domain of each thread, if the team uses only `nodes`. Release it with free(). */
static unsigned *deal_domains(uint64_t nodes, unsigned size)
{
    const struct topo_domains *all = topo_domains();
    struct topo_domains some = {.node_count = (unsigned)__builtin_popcountll(nodes),
                                .items = base_alloc(all->count, sizeof *all->items)};
    unsigned *index = base_alloc(all->count, sizeof *index), *domains = base_alloc(size, sizeof *domains);
    for (unsigned domain = 0; domain < all->count; domain++) {
        if (nodes >> all->items[domain].node & 1) {
            index[some.count] = domain;
            some.items[some.count++] = all->items[domain];
        }
    }
    for (unsigned number = 0; number < size; number++)
        domains[number] = index[topo_assign_domain(&some, 0, size, number)];
    free(some.items);
    free(index);
    return domains;
}

void team_governor_bind(const struct team_governor *governor, uint64_t nodes, struct team_binding *seats)
{
    unsigned size = governor->job.team_size, *domains = deal_domains(nodes, size);
    for (unsigned number = 0; number < size; number++) {
        struct team_position *position = &seats[number].position;
        if (!governor->placed) {
            *position = (struct team_position){.domain = domains[number], .binding = TOPO_BIND_DOMAINS};
            continue;
        }
        *position = governor->placed[number];
        if (!(nodes >> topo_domains()->items[position->domain].node & 1))
            team_displace(position, domains[number]);
    }
    free(domains);
}

/* Release it with free(). */
static struct team_binding *seats_now(const struct team_governor *governor)
{
    struct team_binding *seats = base_alloc(governor->job.team_size, sizeof *seats);
    team_governor_bind(governor, governor->nodes, seats);
    if (governor->balanced)
        team_balance_deal(governor->job.team_size, seats, governor->nodes, POLICY_WAY_BY_SPEED);
    return seats;
}

unsigned team_governor_domain(const struct team_governor *governor, unsigned number)
{
    struct team_binding *seats = seats_now(governor);
    unsigned domain = seats[number].position.domain;
    free(seats);
    return domain;
}

static void summon(struct team_governor *governor)
{
    struct job_forced_migration summonses[JOB_MAX_NODES] = {0};
    unsigned size = governor->job.team_size;
    struct team_binding *seats = seats_now(governor);
    for (unsigned number = size; number-- > 0;) {
        struct job_forced_migration *summons =
            &summonses[topo_domains()->items[seats[number].position.domain].node];
        summons->end = BASE_MAX(summons->end, number + 1);
        summons->first = number;
    }
    free(seats);
    job_current->migration.force(summonses);
    governor->summoned = true;
}

void team_governor_describe_nodes(struct team_governor *governor)
{
    struct policy_job *job = &governor->job;
    const struct topo_domains *domains = topo_domains();
    const double *speeds = team_speeds_known()->of_domain;
    double throughput[JOB_MAX_NODES] = {0};
    job->node_count = job_current->node_count;
    job->fault_cost_ns = (double)job_current->fault_cost_ns;
    job->break_even_ns = team_placement_break_even_ns();
    memset(job->nodes, 0, sizeof job->nodes);
    for (unsigned domain = 0; domain < domains->count; domain++) {
        const struct topo_domain *item = &domains->items[domain];
        job->nodes[item->node].cpus += item->cpu_count;
        job->nodes[item->node].cache_kib = BASE_MAX(job->nodes[item->node].cache_kib, item->cache_kib);
        throughput[item->node] += item->cpu_count * speeds[domain];
    }
    for (unsigned node = 0; node < job->node_count; node++)
        job->nodes[node].speed = throughput[node] / job->nodes[node].cpus;
}

/* Renews the totals, and gives their growth in `since`. A node that the team has left is not asked, as that
 * would take the CPU from a thread here. */
static void read_activity(struct team_governor *governor, struct job_activity *since)
{
    struct job_activity *last = governor->totals;
    uint64_t asked = governor->nodes | governor->working | 1;
    governor->working = 0;
    for (unsigned node = 0; node < job_current->node_count; node++) {
        since[node] = (struct job_activity){0};
        if (!(asked >> node & 1))
            continue;
        struct job_activity now, before = last[node];
        job_current->metrics.activity(node, &now);
        /* The times are converted from cycles, so a later one can be a little smaller. */
        since[node] = (struct job_activity){.work_ns = now.work_ns - BASE_MIN(before.work_ns, now.work_ns),
                                            .busy_ns = now.busy_ns - BASE_MIN(before.busy_ns, now.busy_ns),
                                            .cpu_ns = now.cpu_ns - before.cpu_ns,
                                            .faults = now.faults - before.faults,
                                            .messages = now.messages - before.messages,
                                            .errands = now.errands - before.errands,
                                            .fault_ns = now.fault_ns - before.fault_ns,
                                            .settling_ns = now.settling_ns - before.settling_ns};
        last[node] = now;
        governor->working |= (uint64_t)(since[node].work_ns > IDLE_NS) << node;
    }
}

unsigned team_governor_cpus(const struct team_governor *governor, uint64_t nodes)
{
    unsigned cpus = 0;
    for (unsigned node = 0; node < governor->job.node_count; node++)
        cpus += nodes >> node & 1 ? governor->job.nodes[node].cpus : 0;
    return cpus;
}

bool team_governor_waits(const struct team_governor *governor)
{
    return governor->cut_for && governor->nodes != governor->cut_for &&
           (governor->cut_size == 1 || team_governor_cpus(governor, governor->nodes) > governor->cut_size);
}

static bool must_summon(const struct team_governor *governor)
{
    return !governor->applied && !governor->summoned && governor->cut_size != 1 &&
           !team_governor_waits(governor);
}

void team_governor_end_window(struct team_governor *governor)
{
    struct job_activity since[JOB_MAX_NODES];
    const void *region = atomic_load(&governor->region);
    uint64_t calls = atomic_load(&governor->calls);
    read_activity(governor, since);
    uint64_t now = BASE_MAX(base_clock_ns(), governor->window_began_ns + 1);
    if (!team_governor_waits(governor))
        policy_scopes_step(
            &governor->scopes, &governor->job, (double)(now - governor->window_began_ns), since,
            calls == governor->window_calls && calls == atomic_load(&governor->calls) ? region : NULL);
    governor->window_began_ns = now;
    governor->window_calls = calls;
}

void team_governor_announce(struct team_governor *governor)
{
    uint64_t nodes = policy_scopes_placement(&governor->scopes)->stint.nodes;
    atomic_store(&governor->scope, governor->scopes.current);
    if (nodes == governor->nodes)
        return;
    governor->nodes = nodes;
    governor->applied = false;
    if (governor->summoned && !team_governor_waits(governor))
        summon(governor);
    atomic_fetch_add_explicit(&team_placement_decisions, 1, memory_order_relaxed);
}

/* Returns how long to sleep. */
static uint64_t decide(struct team_governor *governor)
{
    if (must_summon(governor))
        summon(governor);
    team_governor_end_window(governor);
    team_governor_announce(governor);
    if (must_summon(governor))
        return GRACE_NS;
    return (uint64_t)policy_placement_window_ns(policy_scopes_placement(&governor->scopes), &governor->job);
}

/* The nodes that the team has left for good, and whose pages would otherwise come home a fault at a time. */
static uint64_t take_deserted(struct team_governor *governor)
{
    governor->visited |= governor->nodes;
    bool has_left = governor->applied || governor->cut_size == 1 || governor->working <= 1;
    if (!has_left || !policy_scopes_have_come_home(&governor->scopes))
        return 0;
    uint64_t deserted = governor->visited & ~UINT64_C(1);
    governor->visited = 0;
    return deserted;
}

static void fetch_home(uint64_t nodes)
{
    for (; nodes; nodes &= nodes - 1) {
        job_current->migration.move((unsigned)__builtin_ctzll(nodes));
        job_current->memory.give_back();
    }
    job_current->migration.move(0);
}

static void *govern(void *argument)
{
    struct team_governor *governor = argument;
    job_current->migration.move(0);
    for (uint64_t window = GRACE_NS; window != 0;) {
        nanosleep(
            &(struct timespec){(time_t)(window / BASE_NS_PER_SECOND), (long)(window % BASE_NS_PER_SECOND)},
            NULL);
        pthread_mutex_lock(&governor->lock);
        window = governor->given_up ? 0 : decide(governor);
        uint64_t deserted = governor->given_up ? 0 : take_deserted(governor);
        pthread_mutex_unlock(&governor->lock);
        if (deserted)
            fetch_home(deserted);
        team_trace_placements();
    }
    job_current->migration.force(NULL);
    return NULL;
}

struct team_governor *team_governor_start(void)
{
    struct team_governor *governor = team_alloc(sizeof *governor);
    struct job_activity since[JOB_MAX_NODES];
    pthread_mutex_init(&governor->lock, NULL);
    team_governor_describe_nodes(governor);
    governor->job.team_size = 1;
    team_remember_placement(&governor->scopes, &governor->job, team_placement_list);
    governor->nodes = policy_scopes_placement(&governor->scopes)->stint.nodes;
    governor->visited = governor->nodes;
    governor->applied = true;
    governor->misses = -1;
    read_activity(governor, since);
    governor->window_began_ns = base_clock_ns();
    /* Until now the program has had one thread, at the origin. */
    governor->job.head_start_ns = (double)governor->totals[0].busy_ns;

    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (base_thread_create(&thread, BASE_HELPER_STACK, govern, governor) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return governor;
}
