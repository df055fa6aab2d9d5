#include "runtime/policy/cost.h"

#include "common/base/compiler.h"
#include "common/base/message.h"

/* Prices, in fetches of a page. */

/* The owner serves the fault and later fetches the page back. The research system broke even at a fault
 * period of 100 us with a fetch of 30 us. */
#define FAULT_FETCHES 3
/* The kernel's part in a fault, and the cold caches after it, which the meters count as work. */
#define HIDDEN_FAULT_FETCHES 0.6
#define MOST_HIDDEN_FAULT_NS 20000
/* A migration home and back. Any further delay may be the system call's own time. */
#define MIGRATE_HOME_FETCHES 4
/* Taking a thread to another node and back, with the pages of its stack and descriptor. */
#define THREAD_MOVE_FETCHES 30
#define PROBE_FETCHES 16
#define LOCAL_PROBE_NS 2000

/* Contention and read-ahead make a fault slower than a fetch, so it also costs at least this multiple of the
 * measured wait. At 2, one of two equal nodes that takes all the faults needs as long for its half of the
 * work as the other would for the whole. */
#define FAULT_WAITS 2

/* The first transfer of a page is an investment of at most this much. Pages that come one round trip at a
 * time, or over a slow link, take longer, and the rest counts as a loss. */
#define NEW_PAGE_NS 20000

/* The estimate errs in favour of the other nodes, so their work counts for less. */
#define OTHER_NODES_DISCOUNT 0.9
/* Serial code runs at home and takes the data back, so another node must be this much better. */
#define HOME_ADVANTAGE 1.25

void policy_node_add(struct policy_node *node, struct policy_node domain)
{
    if (domain.cpus == 0)
        return;
    node->speed = (node->cpus * node->speed + domain.cpus * domain.speed) / (node->cpus + domain.cpus);
    node->cpus += domain.cpus;
    node->cache_kib = BASE_MAX(node->cache_kib, domain.cache_kib);
}

struct job_nodes policy_job_nodes(const struct policy_job *job)
{
    BASE_ASSERT(job->node_count > 0);
    return job_nodes_all(job->node_count);
}

unsigned policy_job_cpus(const struct policy_job *job, const struct job_nodes *nodes)
{
    unsigned cpus = 0;
    for (unsigned node = 0; node < job->node_count; node++)
        cpus += !nodes || job_nodes_has(nodes, node) ? job->nodes[node].cpus : 0;
    return cpus;
}

double policy_cost_of_faults(const struct policy_prices *prices, double faults, double waited_ns)
{
    if (prices->is_given)
        return faults * prices->break_even_ns;
    double least_ns = prices->break_even_ns > 0 ? prices->break_even_ns : FAULT_FETCHES * prices->fetch_ns;
    return BASE_MAX(faults * least_ns, FAULT_WAITS * waited_ns);
}

double policy_cost_of_spreading(const struct policy_job *job)
{
    double staying = (double)job->nodes[job->home].cpus / policy_job_cpus(job, NULL);
    return job->team_size * (1 - staying) * THREAD_MOVE_FETCHES * job->prices.fetch_ns;
}

double policy_cost_of_probe(const struct policy_prices *prices, bool spans_nodes)
{
    return LOCAL_PROBE_NS + (spans_nodes ? PROBE_FETCHES * prices->fetch_ns : 0);
}

bool policy_cost_thrashes(const struct policy_prices *prices, double work_ns, double faults, double waited_ns)
{
    return faults > 0 && work_ns < policy_cost_of_faults(prices, faults, waited_ns);
}

static double throughput(const struct policy_job *job, unsigned node)
{
    return BASE_MIN(job->nodes[node].cpus, job->team_size) * job->nodes[node].speed;
}

static unsigned best_of(const struct policy_job *job, const struct job_nodes *taken, bool by_cache)
{
    unsigned best = job->home;
    double to_beat = 0;
    for (unsigned node = 0; node < job->node_count; node++) {
        double merit = (by_cache ? job->nodes[node].cache_kib : throughput(job, node)) *
                       (node == job->home ? HOME_ADVANTAGE : 1);
        if (!job_nodes_has(taken, node) && merit > to_beat) {
            best = node;
            to_beat = merit;
        }
    }
    return best;
}

bool policy_cost_caches_differ(const struct policy_job *job)
{
    bool differ = false;
    for (const struct policy_node *node = job->nodes; node < job->nodes + job->node_count; node++) {
        if (node->cpus == 0)
            continue;
        if (node->cache_kib == 0)
            return false;
        differ |= node->cache_kib != job->nodes[job->home].cache_kib;
    }
    return differ;
}

struct job_nodes policy_cost_best_nodes(const struct policy_job *job, unsigned count)
{
    bool by_cache = count == 1 && job->misses_often && policy_cost_caches_differ(job);
    struct job_nodes chosen = {0};
    for (unsigned i = 0; i < count; i++)
        job_nodes_add(&chosen, best_of(job, &chosen, by_cache));
    return chosen;
}

/* In nanoseconds of the fastest CPU. A CPU that other processes use too has worked only while it was ours. */
static double work_of(const struct policy_job *job, unsigned node, const struct job_activity *activity)
{
    double work = BASE_MIN((double)activity->work_ns * job->nodes[node].speed, (double)activity->cpu_ns);
    double hidden_ns = BASE_MIN(job->prices.fetch_ns * HIDDEN_FAULT_FETCHES, MOST_HIDDEN_FAULT_NS);
    return BASE_MAX(work - (double)activity->faults * hidden_ns, 0);
}

static double threads_on(const struct policy_job *job, unsigned all_cpus, unsigned node)
{
    return BASE_MAX(job->team_size * (double)job->nodes[node].cpus / all_cpus, 1);
}

/* The most that `nodes` can gain over the best one at this fault period. It is 1 at the break-even. */
static double most_speedup(const struct policy_job *job, const struct job_nodes *nodes, unsigned best,
                           double period_ns)
{
    double ideal = 0;
    for (unsigned node = 0; node < job->node_count; node++)
        ideal += job_nodes_has(nodes, node) ? throughput(job, node) / throughput(job, best) : 0;
    return ideal > 1 ? ideal * period_ns / (period_ns + (ideal - 1) * job->prices.break_even_ns) : 1;
}

/* The time that a team on `node` alone has gained by its speed, less that of its traffic with the origin. */
static double gain_over_origin(const struct policy_job *job, unsigned node, double wall_ns,
                               const struct job_activity *activity)
{
    const struct job_activity *away = &activity[node];
    double idle_ns = BASE_MAX(wall_ns - (double)away->busy_ns, 0);
    double migrating_ns = (double)away->trips_home * MIGRATE_HOME_FETCHES * job->prices.fetch_ns;
    /* Messages without pages are for futexes, whose queues are at the origin. Their time counts as work. */
    double futexes = away->faults || away->pages ? 0 : (double)away->messages - (double)away->trips_home - 1;
    double futexes_ns = BASE_MIN(BASE_MAX(futexes, 0) * job->prices.fetch_ns, (double)away->busy_ns);
    /* Both nodes wait only for pages that go back and forth; in a first transfer one side does. */
    double faults_ns = FAULT_WAITS * (double)BASE_MIN(away->fault_ns, activity[0].fault_ns);
    double advantage = BASE_MAX(throughput(job, node) / throughput(job, 0), HOME_ADVANTAGE) - 1;
    return advantage * ((double)away->busy_ns - futexes_ns) - futexes_ns -
           BASE_MIN(idle_ns, migrating_ns + faults_ns);
}

/* The time that CPUs spent in the program's own code says how long the best node would have taken. */
struct policy_estimate policy_cost_estimate(const struct policy_job *job, const struct job_nodes *nodes,
                                            double wall_ns, const struct job_activity *activity)
{
    struct policy_estimate window = {0};
    unsigned first = job_nodes_first(nodes), best = best_of(job, &(struct job_nodes){0}, false);
    unsigned all_cpus = policy_job_cpus(job, nodes);
    double weighed = 0, waiting = 0, fetching = 0;
    for (unsigned node = 0; node < job->node_count; node++) {
        const struct job_activity *own = &activity[node];
        double work = work_of(job, node, own);
        window.work_ns += work;
        window.faults += (double)own->faults;
        window.new_pages += (double)own->new_pages;
        fetching += (double)own->fault_ns + (double)own->pages * job->prices.fetch_ns;
        waiting += (double)own->messages * job->prices.fetch_ns;
        weighed += work * (node == first ? 1 : OTHER_NODES_DISCOUNT);
    }
    /* Thread 0 is on the first node. Time in which it left CPUs there unused is serial code. */
    double cpus = BASE_MIN(threads_on(job, all_cpus, first), job->nodes[first].cpus);
    double serial = BASE_MAX((double)activity[first].busy_ns - (double)activity[first].work_ns / cpus, 0);
    window.alone_ns =
        serial * job->nodes[first].speed / job->nodes[best].speed + weighed / throughput(job, best);
    /* Spinning for a page's new contents looks like work, but a known break-even exposes it. The waits
     * themselves are part of `wall_ns` already. */
    if (job->prices.break_even_ns > 0 && policy_cost_thrashes(&job->prices, window.work_ns, window.faults, 0))
        window.alone_ns = BASE_MIN(window.alone_ns,
                                   wall_ns * most_speedup(job, nodes, best, window.work_ns / window.faults));
    /* A program that sleeps, or reads a file, would do so on one node too. */
    window.alone_ns = BASE_MAX(window.alone_ns, wall_ns - fetching - waiting);

    double lost_ns = BASE_MAX(wall_ns - window.alone_ns, 0);
    window.fetching_ns = BASE_MIN(lost_ns, fetching);
    /* A first transfer goes one way. Pages that the first node waits for meanwhile will come again. */
    bool is_alone = job_nodes_is_only(nodes, first);
    double exchange_ns = is_alone ? 0 : (double)activity[first].fault_ns / threads_on(job, all_cpus, first);
    window.settling_ns = BASE_MIN(BASE_MAX(lost_ns - exchange_ns, 0), window.new_pages * NEW_PAGE_NS);
    window.gain_ns = is_alone && first != 0 ? gain_over_origin(job, first, wall_ns, activity)
                                            : window.alone_ns - wall_ns + window.settling_ns;
    return window;
}
