#include "team/placement.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "settings/settings.h"
#include "team/balance.h"
#include "team/memory.h"
#include "team/remember.h"
#include "team/seat.h"

/* How long the team has to reach a barrier before it is summoned. */
#define GRACE_NS 2000000

_Atomic uint32_t team_placement_decisions;
static _Atomic bool given_up;

/* On pages of its own: other nodes read the runtime's globals all the time. */
static struct governor {
    pthread_mutex_t lock; /* of all the rest */
    struct sched_job job;
    struct sched_placement placement;
    bool applied, summoned;
    unsigned ended_count;
    struct sched_stint ended[TEAM_PLACEMENT_STINTS - 1];
} * governor;

/* The domain of each thread, if the team uses only `nodes`. Release it with free(). */
static unsigned *domains_on(uint64_t nodes, unsigned size)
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

/* With the lock. */
static void summon(void)
{
    struct span_summons summonses[SPAN_MAX_NODES] = {0};
    unsigned *domains = domains_on(governor->placement.stint.nodes, governor->job.team_size);
    for (unsigned number = governor->job.team_size; number-- > 0;) {
        struct span_summons *summons = &summonses[topo_domains()->items[domains[number]].node];
        summons->end = BASE_MAX(summons->end, number + 1);
        summons->first = number;
    }
    free(domains);
    base_span->summon(summonses);
    governor->summoned = true;
}

static void describe_nodes(struct sched_job *job)
{
    const struct topo_domains *domains = topo_domains();
    const double *speeds = team_speeds_known()->of_domain;
    double throughput[SPAN_MAX_NODES] = {0};
    job->node_count = base_span->node_count;
    job->fault_cost_ns = (double)base_span->fault_cost_ns;
    memset(job->nodes, 0, sizeof job->nodes);
    for (unsigned domain = 0; domain < domains->count; domain++) {
        const struct topo_domain *item = &domains->items[domain];
        job->nodes[item->node].cpus += item->cpu_count;
        throughput[item->node] += item->cpu_count * speeds[domain];
    }
    for (unsigned node = 0; node < job->node_count; node++)
        job->nodes[node].speed = throughput[node] / job->nodes[node].cpus;
}

/* Replaces the totals in `last`, and gives their growth in `since`. */
static void read_activity(struct span_activity *last, struct span_activity *since)
{
    for (unsigned node = 0; node < base_span->node_count; node++) {
        struct span_activity now, before = last[node];
        base_span->activity(node, &now);
        /* The times are converted from cycles, so a later one can be a little smaller. */
        since[node] = (struct span_activity){.work_ns = now.work_ns - BASE_MIN(before.work_ns, now.work_ns),
                                             .busy_ns = now.busy_ns - BASE_MIN(before.busy_ns, now.busy_ns),
                                             .cpu_ns = now.cpu_ns - before.cpu_ns,
                                             .faults = now.faults - before.faults,
                                             .messages = now.messages - before.messages,
                                             .fault_ns = now.fault_ns - before.fault_ns,
                                             .settling_ns = now.settling_ns - before.settling_ns};
        last[node] = now;
    }
}

/* The next run should start as this one has spent most of its time. */
static void remember(const struct sched_stint *stint, struct sched_stint *longest)
{
    if (stint->wall_ns > longest->wall_ns) {
        *longest = *stint;
        team_remember_note((struct team_remembered){stint->nodes, stint->alone_ns / stint->wall_ns});
    }
}

/* Returns how long to sleep. */
static uint64_t decide(uint64_t wall_ns, const struct span_activity *activity, struct sched_stint *longest)
{
    struct sched_stint ended;
    pthread_mutex_lock(&governor->lock);
    if (!governor->applied && !governor->summoned && !atomic_load(&given_up))
        summon();
    bool changed =
        sched_placement_step(&governor->placement, &governor->job, (double)wall_ns, activity, &ended);
    if (changed) {
        governor->ended_count = BASE_MIN(governor->ended_count + 1, BASE_COUNT(governor->ended));
        governor->ended[governor->ended_count - 1] = ended;
        if (governor->summoned)
            summon();
        governor->applied = false;
        atomic_fetch_add_explicit(&team_placement_decisions, 1, memory_order_relaxed);
    }
    remember(changed ? &ended : &governor->placement.stint, longest);
    uint64_t window =
        changed ? GRACE_NS : (uint64_t)sched_placement_window_ns(&governor->placement, &governor->job);
    pthread_mutex_unlock(&governor->lock);
    return window;
}

static void *govern(void *unused)
{
    struct span_activity last[SPAN_MAX_NODES] = {0}, since[SPAN_MAX_NODES];
    struct sched_stint longest = {0};
    base_span->move(0);
    read_activity(last, since);
    for (uint64_t window = GRACE_NS, began = os_clock_ns(); !atomic_load(&given_up);) {
        nanosleep(&(struct timespec){(time_t)(window / OS_NS_PER_SECOND), (long)(window % OS_NS_PER_SECOND)},
                  NULL);
        read_activity(last, since);
        uint64_t now = os_clock_ns();
        window = decide(now - began, since, &longest);
        began = now;
    }
    base_span->summon(NULL);
    return unused;
}

/* If the system refuses the thread, the team stays as it starts. */
static void start_governor(unsigned team_size)
{
    governor = team_alloc(sizeof *governor);
    pthread_mutex_init(&governor->lock, NULL);
    describe_nodes(&governor->job);
    governor->job.team_size = team_size;
    struct team_remembered remembered = {0};
    governor->placement =
        sched_placement_start(&governor->job, team_remember_recall(&remembered) ? remembered.nodes : 0);
    governor->applied = true;

    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    (void)pthread_create(&thread, &attributes, govern, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* With the lock. Speeds are measured only once they decide something, and while the team waits. */
static void choose_by_speed(void)
{
    const struct sched_stint *stint = &governor->placement.stint;
    if ((stint->cause != SCHED_THRASHING && stint->cause != SCHED_TRANSFER) || base_span->crowded ||
        team_speeds_known()->source != TEAM_SPEEDS_HINTED)
        return;
    team_speeds();
    describe_nodes(&governor->job);
    sched_placement_rechoose(&governor->placement, &governor->job);
}

void team_placement_apply(struct team *team, struct team_seat *seats)
{
    team->placement_seen = atomic_load_explicit(&team_placement_decisions, memory_order_relaxed);
    /* Places are the user's word on where threads go. */
    if (!team->spans || !base_span || settings_get()->placement != SETTINGS_PLACEMENT_AUTO ||
        !settings_get()->migration || team->parent_position.binding == TOPO_BIND_PLACES ||
        atomic_load(&given_up))
        return;
    if (!governor)
        start_governor(team->size);

    pthread_mutex_lock(&governor->lock);
    choose_by_speed();
    team->placement_seen = atomic_load_explicit(&team_placement_decisions, memory_order_relaxed);
    uint64_t nodes = governor->placement.stint.nodes;
    bool all = nodes == sched_placement_all(&governor->job);
    governor->job.team_size = team->size;
    if (governor->summoned)
        base_span->summon(NULL);
    governor->applied = true;
    governor->summoned = false;
    pthread_mutex_unlock(&governor->lock);

    unsigned *domains = domains_on(nodes, team->size);
    for (unsigned number = 0; number < team->size; number++) {
        seats[number].position = team_choose_position(team, number);
        if (!all)
            seats[number].position =
                (struct team_position){.domain = domains[number], .binding = TOPO_BIND_DOMAINS};
    }
    free(domains);
    if (nodes & 1)
        team_balance_seats(team, seats, nodes);
}

void team_placement_give_up(void)
{
    if (base_span && !atomic_load(&given_up))
        atomic_store(&given_up, true);
}

unsigned team_placement_stints(struct sched_stint stints[TEAM_PLACEMENT_STINTS])
{
    if (!governor || !base_span)
        return 0;
    pthread_mutex_lock(&governor->lock);
    unsigned count = governor->ended_count;
    memcpy(stints, governor->ended, count * sizeof *stints);
    stints[count] = governor->placement.stint;
    pthread_mutex_unlock(&governor->lock);
    return count + 1;
}
