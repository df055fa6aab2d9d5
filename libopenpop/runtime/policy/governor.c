#include "runtime/policy/governor.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/caller.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "runtime/events/events.h"
#include "runtime/heap/apart.h"
#include "runtime/policy/activity.h"
#include "runtime/policy/balancer.h"
#include "runtime/policy/remember.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/assign.h"

/* How long the team has to reach a barrier before it is migrated by force. */
#define GRACE_NS 2000000
/* Measuring the CPUs takes up to 40 ms. Nodes that look alike are measured only in a run this long. */
#define MEASURING_RUN_NS 2e9
/* The hardware counters run until this much time has passed or the team moves. */
#define COUNTING_NS 20000000

/* It lies on pages of its own, because other nodes read the runtime's globals all the time. */
struct governor {
    /* Only the primary thread writes these. */
    _Atomic(struct policy_region *) region; /* the latest */
    _Atomic uint64_t steps;                 /* counts the starts and ends of regions, so it is odd in one */
    bool is_counting;
    uint64_t counting_since_ns;

    pthread_mutex_t lock;   /* guards all the rest */
    _Atomic unsigned scope; /* a copy of scopes.current that may be read without the lock */
    struct job_nodes nodes; /* that the team has last been told to use */
    bool is_applied;        /* the team is bound to those */
    bool is_forcing;        /* a forced migration is under way */
    bool is_balanced;
    unsigned *place_domains;  /* the domain of each member's place; NULL without places */
    struct job_nodes visited; /* the nodes that may hold pages */
    struct job_nodes cut_for; /* the nodes for which the latest region got fewer threads, or none */
    unsigned cut_size;
    struct policy_counts counted; /* by the hardware counters, in the first regions and in probes */
    uint64_t window_began_ns, window_steps;
    struct policy_job job;
    struct policy_activity activity;
    struct policy_scopes scopes;
};

_Atomic uint32_t policy_governor_changes;
static _Atomic bool has_given_up;
static struct governor *_Atomic the_governor;

/* The child of a fork has none. */
static struct governor *started(void)
{
    return job_current ? the_governor : NULL;
}

static struct governor *active(void)
{
    return has_given_up ? NULL : started();
}

static struct governor *lock(struct governor *governor)
{
    if (governor)
        pthread_mutex_lock(&governor->lock);
    return governor;
}

static void unlock(struct governor *governor)
{
    pthread_mutex_unlock(&governor->lock);
}

static unsigned node_of(unsigned domain)
{
    return topo_domains()->items[domain].node;
}

/* Spreads the team over `nodes` in proportion to their CPUs. A member whose place is there stays on it. */
static void spread(const struct governor *governor, const struct job_nodes *nodes,
                   struct policy_binding *bindings)
{
    const struct topo_domains *all = topo_domains();
    struct topo_domains some = {.node_count = job_nodes_count(nodes),
                                .items = base_alloc(all->count, sizeof *all->items)};
    unsigned *index = base_alloc(all->count, sizeof *index);
    for (unsigned domain = 0; domain < all->count; domain++) {
        if (job_nodes_has(nodes, node_of(domain))) {
            index[some.count] = domain;
            some.items[some.count++] = all->items[domain];
        }
    }
    const unsigned *places = governor->place_domains;
    for (unsigned number = 0, size = governor->job.team_size; number < size; number++) {
        bool stays = places && job_nodes_has(nodes, node_of(places[number]));
        bindings[number].domain = stays ? places[number] : index[topo_assign_domain(&some, 0, size, number)];
    }
    free(some.items);
    free(index);
}

/* Release the result with free(). */
static struct policy_binding *next_bindings(const struct governor *governor)
{
    struct policy_binding *bindings = base_alloc(governor->job.team_size, sizeof *bindings);
    if (governor->is_balanced)
        policy_balancer_bind(governor->job.team_size, bindings, &governor->nodes, POLICY_BY_CPU_SPEED);
    else
        spread(governor, &governor->nodes, bindings);
    return bindings;
}

static void force_migration(struct governor *governor)
{
    struct job_forced_migration *moves = base_alloc(job_current->node_count, sizeof *moves);
    struct policy_binding *bindings = next_bindings(governor);
    for (unsigned number = governor->job.team_size; number-- > 0;) {
        struct job_forced_migration *move = &moves[node_of(bindings[number].domain)];
        move->end = BASE_MAX(move->end, number + 1);
        move->first = number;
    }
    free(bindings);
    job_current->migration.force(moves);
    free(moves);
    governor->is_forcing = true;
}

static void describe_nodes(struct policy_job *job)
{
    const struct topo_domains *domains = topo_domains();
    const double *speeds = policy_speeds_known()->of_domain;
    job->prices = policy_prices_of_job();
    job->node_count = job_current->node_count;
    memset(job->nodes, 0, job->node_count * sizeof *job->nodes);
    for (unsigned d = 0; d < domains->count; d++) {
        const struct topo_domain *domain = &domains->items[d];
        policy_node_add(&job->nodes[domain->node],
                        (struct policy_node){domain->cpu_count, domain->cache_kib, speeds[d]});
    }
}

/* The team was cut too small for its new nodes, so it gets them only with the next region. */
static bool awaits_region(const struct governor *governor)
{
    return governor->cut_size && !job_nodes_equal(&governor->nodes, &governor->cut_for) &&
           (governor->cut_size == 1 ||
            policy_job_cpus(&governor->job, &governor->nodes) > governor->cut_size);
}

static bool must_force(const struct governor *governor)
{
    return !governor->is_applied && !governor->is_forcing && governor->cut_size != 1 &&
           !awaits_region(governor);
}

static const struct policy_epoch *epoch_of(const struct governor *governor)
{
    return policy_scopes_epoch(&governor->scopes);
}

static void end_window(struct governor *governor)
{
    uint64_t steps = governor->steps;
    struct policy_region *region = governor->region;
    uint64_t now = BASE_MAX(base_clock_ns(), governor->window_began_ns + 1);
    policy_activity_read(&governor->activity, &governor->job, &governor->nodes, now);
    bool is_unbroken = steps == governor->window_steps && steps == governor->steps;
    struct policy_window window = {.wall_ns = (double)(now - governor->window_began_ns),
                                   .activity = governor->activity.since,
                                   .region = is_unbroken && steps % 2 == 0 ? NULL : region,
                                   .is_one_call = is_unbroken && steps % 2 == 1,
                                   .is_forced = governor->is_forcing};
    governor->job.elapsed_ns += window.wall_ns;
    if (!awaits_region(governor))
        policy_scopes_step(&governor->scopes, &governor->job, &window);
    governor->window_began_ns = now;
    governor->window_steps = steps;
}

/* Tells the team if its nodes have changed. */
static void announce(struct governor *governor)
{
    governor->scope = governor->scopes.current;
    if (job_nodes_equal(&epoch_of(governor)->nodes, &governor->nodes))
        return;
    governor->nodes = epoch_of(governor)->nodes;
    governor->is_applied = false;
    if (governor->is_forcing && !awaits_region(governor))
        force_migration(governor);
    atomic_fetch_add_explicit(&policy_governor_changes, 1, memory_order_relaxed);
}

/* Returns how long to sleep. */
static uint64_t decide(struct governor *governor)
{
    if (must_force(governor))
        force_migration(governor);
    end_window(governor);
    announce(governor);
    if (must_force(governor))
        return GRACE_NS;
    return (uint64_t)policy_scopes_window_ns(&governor->scopes, &governor->job);
}

/* Returns the nodes whose pages should come home now. */
static struct job_nodes deserted_nodes(struct governor *governor)
{
    job_nodes_join(&governor->visited, &governor->nodes);
    bool has_left = governor->is_applied || governor->cut_size == 1 ||
                    job_nodes_from(&governor->activity.working, 1) == JOB_MAX_NODES;
    if (!has_left || !policy_scopes_want_pages_home(&governor->scopes))
        return (struct job_nodes){0};
    struct job_nodes deserted = governor->visited;
    job_nodes_remove(&deserted, 0);
    return deserted;
}

/* Their pages would otherwise return to the origin one fault at a time. */
static void fetch_pages_from(const struct job_nodes *nodes)
{
    JOB_NODES_FOR_EACH (node, nodes) {
        job_current->migration.move(node);
        job_current->memory.give_back();
    }
    job_current->migration.move(0);
}

static void *govern(void *argument)
{
    struct governor *governor = argument;
    job_current->migration.move(0);
    for (uint64_t ns = GRACE_NS; ns != 0;) {
        nanosleep(&(struct timespec){(time_t)(ns / BASE_NS_PER_SECOND), (long)(ns % BASE_NS_PER_SECOND)},
                  NULL);
        lock(governor);
        ns = has_given_up ? 0 : decide(governor);
        struct job_nodes deserted = ns ? deserted_nodes(governor) : (struct job_nodes){0};
        unlock(governor);
        if (!job_nodes_is_empty(&deserted))
            fetch_pages_from(&deserted);
        events_emit(EVENTS_PLACEMENT, NULL, NULL, NULL);
    }
    job_current->migration.force(NULL);
    return NULL;
}

/* If the system refuses the thread, the team stays on the nodes where it starts. */
static struct governor *start(void)
{
    struct governor *governor = heap_alloc_apart(sizeof *governor);
    policy_activity_init(&governor->activity, job_current->node_count, job_current->metrics.activity);
    pthread_mutex_init(&governor->lock, NULL);
    describe_nodes(&governor->job);
    governor->job.team_size = 1;
    policy_remember_placement(&governor->scopes, &governor->job, policy_governor_list);
    governor->nodes = governor->visited = epoch_of(governor)->nodes;
    governor->is_applied = true;
    governor->window_began_ns = base_clock_ns();
    policy_activity_read(&governor->activity, &governor->job, &governor->nodes, governor->window_began_ns);
    /* Until now the program has had one thread, at the origin. */
    governor->job.elapsed_ns = (double)governor->activity.since[0].busy_ns;

    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (base_thread_create(&thread, BASE_HELPER_STACK, govern, governor) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return governor;
}

static bool has_fallen_back(const struct governor *governor)
{
    return epoch_of(governor)->cause == POLICY_THRASHING;
}

static bool nodes_look_alike(const struct policy_job *job)
{
    for (unsigned node = 1; node < job->node_count; node++)
        if (job->nodes[node].cpus != job->nodes[0].cpus ||
            job->nodes[node].cache_kib != job->nodes[0].cache_kib)
            return false;
    return true;
}

static void choose_again(struct governor *governor)
{
    policy_scopes_rechoose(&governor->scopes, &governor->job);
    announce(governor);
}

/* The CPUs' speeds matter only after a fallback. Call this while the team waits, so that they are free. */
static void measure_speeds(struct governor *governor)
{
    if (!has_fallen_back(governor) || job_current->crowded ||
        policy_speeds_known()->source != POLICY_SPEEDS_HINTED ||
        (governor->job.elapsed_ns < MEASURING_RUN_NS && nodes_look_alike(&governor->job)))
        return;
    policy_speeds();
    describe_nodes(&governor->job);
    choose_again(governor);
}

static void note_team(struct governor *governor, unsigned size, const struct policy_binding *bindings)
{
    free(governor->place_domains);
    governor->place_domains = topo_binding() == TOPO_BIND_PLACES ? base_alloc(size, sizeof(unsigned)) : NULL;
    for (unsigned number = 0; governor->place_domains && number < size; number++)
        governor->place_domains[number] = bindings[number].domain;
    unsigned size_before = governor->job.team_size;
    governor->job.team_size = size;
    if (size != size_before) {
        policy_scopes_resize(&governor->scopes, &governor->job, size_before);
        announce(governor);
    }
}

bool policy_governor_bind(unsigned size, struct policy_binding *bindings, bool balanced, uint32_t *changes)
{
    if (!job_current || has_given_up)
        return false;
    if (!the_governor)
        the_governor = start();
    struct governor *governor = lock(the_governor);
    governor->is_balanced = balanced;
    note_team(governor, size, bindings);
    measure_speeds(governor);
    *changes = atomic_load_explicit(&policy_governor_changes, memory_order_relaxed);
    if (governor->is_forcing)
        job_current->migration.force(NULL);
    governor->is_forcing = false;
    governor->is_applied = !awaits_region(governor);
    const struct job_nodes *nodes = governor->is_applied ? &governor->nodes : &governor->cut_for;
    if (balanced)
        policy_balancer_bind(size, bindings, nodes, POLICY_BY_CPU_SPEED);
    else if (job_nodes_count(nodes) < governor->job.node_count)
        spread(governor, nodes, bindings);
    unlock(governor);
    return true;
}

bool policy_governor_domain_of(unsigned number, unsigned *domain)
{
    struct governor *governor = lock(active());
    if (!governor)
        return false;
    bool moves = !awaits_region(governor) && number < governor->job.team_size;
    if (moves) {
        struct policy_binding *bindings = next_bindings(governor);
        *domain = bindings[number].domain;
        free(bindings);
    }
    unlock(governor);
    return moves;
}

static struct policy_decision decision_of(const struct governor *governor, const void *region)
{
    return policy_scopes_decision(&governor->scopes, policy_region_of(region)->scope);
}

unsigned policy_governor_fit(const void *region, unsigned size, bool may_cut)
{
    struct governor *governor = lock(active());
    if (!governor)
        return size;
    if (awaits_region(governor)) {
        /* The time spent waiting says nothing about the new nodes. */
        end_window(governor);
        atomic_fetch_add_explicit(&policy_governor_changes, 1, memory_order_relaxed);
    }
    measure_speeds(governor);
    struct job_nodes nodes = decision_of(governor, region).epoch.nodes;
    /* A team of one would stay on the origin. */
    unsigned fitting = BASE_MAX(policy_job_cpus(&governor->job, &nodes), job_nodes_has(&nodes, 0) ? 1U : 2U);
    bool cuts = may_cut && job_nodes_count(&nodes) < governor->job.node_count && fitting < size;
    governor->cut_for = cuts ? nodes : (struct job_nodes){0};
    governor->cut_size = cuts ? fitting : 0;
    unlock(governor);
    return cuts ? fitting : size;
}

static void start_counting(struct governor *governor)
{
    BASE_CALLER_KEEP_FP;
    lock(governor);
    bool wanted = settings_get()->events || policy_cost_caches_differ(&governor->job);
    unlock(governor);
    governor->is_counting = wanted && job_current->migration.node() == 0 && policy_counters_start();
    governor->counting_since_ns = base_clock_ns();
}

static double miss_rate(const struct governor *governor)
{
    struct policy_counts counted = governor->counted;
    return counted.instructions > 0 ? policy_miss_rate(counted.misses, counted.instructions) : -1;
}

void policy_governor_add_counts(struct policy_counts counts)
{
    struct governor *governor = counts.instructions > 0 ? lock(started()) : NULL;
    if (!governor)
        return;
    governor->counted.misses += counts.misses;
    governor->counted.instructions += counts.instructions;
    governor->job.misses_often = miss_rate(governor) > settings_get()->miss_threshold;
    if (has_fallen_back(governor) && !has_given_up)
        choose_again(governor);
    unlock(governor);
}

void policy_governor_stop_counting(void)
{
    struct governor *governor = started();
    if (!governor || !governor->is_counting)
        return;
    BASE_CALLER_KEEP_FP;
    governor->is_counting = false;
    policy_governor_add_counts(policy_counters_stop());
}

void policy_governor_begin_region(const void *address)
{
    struct governor *governor = active();
    if (!governor)
        return;
    if (!governor->region)
        start_counting(governor);
    struct policy_region *region = policy_region_of(address);
    if (region->scope != governor->scope) {
        BASE_CALLER_KEEP_FP;
        lock(governor);
        end_window(governor);
        policy_scopes_enter(&governor->scopes, region->scope);
        announce(governor);
        unlock(governor);
    }
    governor->region = region;
    governor->steps = (governor->steps + 1) | 1;
}

void policy_governor_end_region(void)
{
    struct governor *governor = started();
    if (!governor)
        return;
    governor->steps += governor->steps % 2;
    if (governor->is_counting && base_clock_ns() - governor->counting_since_ns > COUNTING_NS)
        policy_governor_stop_counting();
}

/* The lock ensures that no decision is still being made when this returns. */
void policy_governor_give_up(void)
{
    struct governor *governor = lock(active());
    if (job_current && !has_given_up)
        has_given_up = true;
    if (governor)
        unlock(governor);
}

bool policy_governor_is_active(void)
{
    return active() != NULL;
}

unsigned policy_governor_list(struct policy_decision decisions[POLICY_DECISIONS])
{
    struct governor *governor = lock(started());
    if (!governor)
        return 0;
    unsigned count = policy_scopes_list(&governor->scopes, decisions);
    unlock(governor);
    return count;
}

bool policy_governor_decision_of(const void *region, struct policy_decision *decision)
{
    struct governor *governor = lock(active());
    if (!governor)
        return false;
    *decision = decision_of(governor, region);
    unlock(governor);
    return true;
}

double policy_governor_misses(void)
{
    struct governor *governor = lock(started());
    if (!governor)
        return -1;
    double misses = miss_rate(governor);
    unlock(governor);
    return misses;
}
