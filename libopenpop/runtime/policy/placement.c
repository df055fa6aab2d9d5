#include "runtime/policy/placement.h"

#include "common/base/compiler.h"
#include "common/base/message.h"

#define MS 1e6

/* Debt that ends a stint, and the most credit that a good phase can carry into a bad one. */
#define MOST_DEBT_NS (15 * MS)
#define MOST_CREDIT_NS (100 * MS)
/* The first transfer of data is no debt, but may lose only this much, or this share of the run so far. */
#define TRANSFER_ALLOWANCE_NS (150 * MS)
#define TRANSFER_SHARE 0.1
/* The kernel's part in a fault, and the cold caches after it, look like work. In fetches of a page. */
#define UNSEEN_FAULT_COST 0.6
/* Nodes must gain by a margin, as the estimate errs in their favour. */
#define OTHER_NODES_DISCOUNT 0.9
/* With this much of the single node's speed, half of the nodes may yet gain. */
#define NEAR_MISS 0.7
/* A retry waits twice as long after each further failure. */
#define MOST_DOUBLINGS 5U
/* Short enough that several fall within one call of a long region. */
#define LONGEST_WINDOW_NS (20 * MS)
#define REMEMBERED_RETRY_COST_NS (250 * MS)
/* The origin has the files, so another node must be this much stronger to run the program alone. */
#define ORIGIN_ADVANTAGE 1.25
/* The most that is put down to a trip there, in fetches of a page. The rest may be the call's own time. */
#define MOST_ERRAND_COST 4
/* In a row. A team that is only on its way to another node has fewer. */
#define MOST_LEANING_WINDOWS 5
/* To take a thread to another node and back, with the pages of its stack and descriptor. In fetches of a
 * page. */
#define THREAD_MOVE_COST 30
/* So many threads beyond twice the CPUs are moved without a thought. */
#define FEW_THREADS 16

static uint64_t bit(unsigned node)
{
    return UINT64_C(1) << node;
}

static unsigned count_of(uint64_t nodes)
{
    return (unsigned)__builtin_popcountll(nodes);
}

uint64_t policy_placement_all(const struct policy_job *job)
{
    BASE_ASSERT(job->node_count > 0);
    return UINT64_MAX >> (JOB_MAX_NODES - job->node_count);
}

static double throughput(const struct policy_job *job, unsigned node)
{
    return BASE_MIN(job->nodes[node].cpus, job->team_size) * job->nodes[node].speed;
}

static unsigned best_of(const struct policy_job *job, uint64_t nodes, bool by_cache)
{
    unsigned best = 0;
    double to_beat = 0;
    for (unsigned node = 0; node < job->node_count; node++) {
        double merit = (by_cache ? job->nodes[node].cache_kib : throughput(job, node)) *
                       (node == 0 ? ORIGIN_ADVANTAGE : 1);
        if ((nodes & bit(node)) && merit > to_beat) {
            best = node;
            to_beat = merit;
        }
    }
    return best;
}

bool policy_placement_caches_differ(const struct policy_job *job)
{
    bool differ = false;
    for (unsigned node = 0; node < job->node_count; node++) {
        if (job->nodes[node].cache_kib == 0)
            return false;
        differ |= job->nodes[node].cache_kib != job->nodes[0].cache_kib;
    }
    return differ;
}

static uint64_t best_few(const struct policy_job *job, unsigned count)
{
    bool by_cache = count == 1 && job->misses_often && policy_placement_caches_differ(job);
    uint64_t chosen = 0;
    while (count_of(chosen) < count)
        chosen |= bit(best_of(job, policy_placement_all(job) & ~chosen, by_cache));
    return chosen;
}

struct policy_placement policy_placement_start(const struct policy_job *job, uint64_t remembered)
{
    remembered &= policy_placement_all(job);
    if (!remembered)
        return (struct policy_placement){
            .stint = {.nodes = policy_placement_all(job), .cause = POLICY_START}};
    return (struct policy_placement){.stint = {.nodes = remembered, .cause = POLICY_REMEMBERED},
                                     .retry_cost_ns = REMEMBERED_RETRY_COST_NS};
}

/* In nanoseconds of the fastest CPU. A CPU that others use too has worked no longer than it was ours. */
static double work_of(const struct policy_job *job, unsigned node, const struct job_activity *activity)
{
    double work = BASE_MIN((double)activity->work_ns * job->nodes[node].speed, (double)activity->cpu_ns);
    return BASE_MAX(work - (double)activity->faults * job->fault_cost_ns * UNSEEN_FAULT_COST, 0);
}

/* The threads that a node has of the team, at least one. */
static double threads_on(const struct policy_job *job, uint64_t nodes, unsigned node)
{
    double cpus = 0;
    for (unsigned other = 0; other < job->node_count; other++)
        cpus += nodes & bit(other) ? job->nodes[other].cpus : 0;
    return BASE_MAX(job->team_size * (double)job->nodes[node].cpus / cpus, 1);
}

/* The most that `nodes` can gain over the best one if faults come this often: 1 at the break-even. */
static double most_speedup(const struct policy_job *job, uint64_t nodes, unsigned best, double period_ns)
{
    double ideal = 0;
    for (unsigned node = 0; node < job->node_count; node++)
        ideal += nodes & bit(node) ? throughput(job, node) / throughput(job, best) : 0;
    return ideal > 1 ? ideal * period_ns / (period_ns + (ideal - 1) * job->break_even_ns) : 1;
}

static struct policy_epoch measure(const struct policy_job *job, uint64_t nodes, double wall_ns,
                                   const struct job_activity *activity)
{
    struct policy_epoch window = {.wall_ns = wall_ns};
    unsigned first = (unsigned)__builtin_ctzll(nodes), best = best_of(job, policy_placement_all(job), false);
    double weighed = 0, waiting = 0, settling = 0, refetching = 0;
    for (unsigned node = 0; node < job->node_count; node++) {
        double work = work_of(job, node, &activity[node]);
        double threads = threads_on(job, nodes, node), first_ns = (double)activity[node].settling_ns;
        settling = BASE_MAX(settling, first_ns / threads);
        refetching = BASE_MAX(refetching, ((double)activity[node].fault_ns - first_ns) / threads);
        window.work_ns += work;
        window.faults += (double)activity[node].faults;
        waiting += (double)activity[node].fault_ns + (double)activity[node].messages * job->fault_cost_ns;
        weighed += work * (node == first ? 1 : OTHER_NODES_DISCOUNT);
    }
    /* Pages that one node takes for the first time, while another fetches them back, are not settling. */
    window.settling_ns = BASE_MIN(BASE_MAX(settling - refetching, 0), wall_ns);
    /* Thread 0 is on the first node. Time in which it left CPUs there unused would pass on any node. */
    double cpus = BASE_MIN(threads_on(job, nodes, first), job->nodes[first].cpus);
    double serial = BASE_MAX((double)activity[first].busy_ns - (double)activity[first].work_ns / cpus, 0);
    window.alone_ns =
        serial * job->nodes[first].speed / job->nodes[best].speed + weighed / throughput(job, best);
    /* Time in which threads spin for a page's new contents looks like work, but the faults give it away. */
    if (window.work_ns < job->break_even_ns * window.faults)
        window.alone_ns = BASE_MIN(window.alone_ns,
                                   wall_ns * most_speedup(job, nodes, best, window.work_ns / window.faults));
    /* A program that sleeps, or reads a file, would do so on one node too. */
    window.alone_ns = BASE_MAX(window.alone_ns, wall_ns - waiting);
    return window;
}

static bool begin_stint(struct policy_placement *placement, uint64_t nodes, enum policy_cause cause,
                        struct policy_epoch *ended)
{
    *ended = placement->stint;
    placement->stint = (struct policy_epoch){.nodes = nodes, .cause = cause};
    placement->credit_ns = 0;
    placement->leaning_windows = 0;
    return true;
}

static bool retreat(struct policy_placement *placement, const struct policy_job *job, enum policy_cause cause,
                    struct policy_epoch *ended)
{
    const struct policy_epoch *stint = &placement->stint;
    bool gained = stint->alone_ns > stint->wall_ns + MOST_CREDIT_NS;
    bool near_miss =
        cause == POLICY_THRASHING && stint->alone_ns > NEAR_MISS * (stint->wall_ns - stint->settling_ns);
    placement->failures = gained ? 0 : placement->failures + 1;
    double lost_ns = BASE_MAX(stint->wall_ns - stint->alone_ns, MOST_DEBT_NS);
    /* The pages must also come back. A transfer that was given up has shown no thrashing, so it is spared
     * that. */
    placement->retry_cost_ns = lost_ns + (gained || cause == POLICY_TRANSFER ? 0 : stint->settling_ns);
    return begin_stint(placement, best_few(job, near_miss ? count_of(stint->nodes) / 2 : 1), cause, ended);
}

static double advantage_of(const struct policy_job *job, unsigned node)
{
    return BASE_MAX(throughput(job, node) / throughput(job, 0), ORIGIN_ADVANTAGE);
}

/* What the team gains in a window by being on `node` alone, and not on the origin. */
static double gain_over_origin(const struct policy_job *job, unsigned node, double wall_ns,
                               const struct job_activity *activity)
{
    double busy_ns = (double)activity->busy_ns, idle_ns = BASE_MAX(wall_ns - busy_ns, 0);
    return busy_ns * (advantage_of(job, node) - 1) -
           BASE_MIN(idle_ns, (double)activity->errands * job->fault_cost_ns * MOST_ERRAND_COST);
}

/* Whether such a team lost its gain in this window to traffic with the origin. New threads and the program's
 * other threads take pages there and back, whereas in a transfer only one side waits. Messages without faults
 * are for futexes, whose queues are there; that time looks like work. */
static bool leans_on_origin(const struct policy_job *job, unsigned node, const struct job_activity *activity)
{
    const struct job_activity *away = &activity[node];
    double futexes = away->faults ? 0 : (double)away->messages - (double)away->errands - 1;
    double futexes_ns = BASE_MAX(futexes, 0) * job->fault_cost_ns;
    double gain_ns = BASE_MAX((double)away->busy_ns - futexes_ns, 0) * (advantage_of(job, node) - 1);
    return futexes_ns + 2 * (double)BASE_MIN(away->fault_ns, activity[0].fault_ns) > gain_ns;
}

/* True if the credit is used up. */
static bool book(struct policy_placement *placement, double gain_ns)
{
    placement->credit_ns = BASE_MIN(placement->credit_ns + gain_ns, MOST_CREDIT_NS);
    return placement->credit_ns < -MOST_DEBT_NS;
}

bool policy_placement_step(struct policy_placement *placement, const struct policy_job *job, double wall_ns,
                           const struct job_activity *activity, struct policy_epoch *ended)
{
    struct policy_epoch *stint = &placement->stint;
    struct policy_epoch window = measure(job, stint->nodes, wall_ns, activity);
    placement->elapsed_ns += wall_ns;
    stint->wall_ns += wall_ns;
    stint->alone_ns += window.alone_ns;
    stint->work_ns += window.work_ns;
    stint->settling_ns += window.settling_ns;
    stint->faults += window.faults;

    if (count_of(stint->nodes) > 1) {
        double gain = window.alone_ns - window.wall_ns;
        if (book(placement, gain < 0 ? BASE_MIN(gain + window.settling_ns, 0) : gain))
            return retreat(placement, job, POLICY_THRASHING, ended);
        if (stint->wall_ns - stint->alone_ns >
            BASE_MAX(TRANSFER_ALLOWANCE_NS, TRANSFER_SHARE * (job->head_start_ns + placement->elapsed_ns)))
            return retreat(placement, job, POLICY_TRANSFER, ended);
        return false;
    }
    unsigned node = (unsigned)__builtin_ctzll(stint->nodes);
    placement->leaning_windows =
        node != 0 && leans_on_origin(job, node, activity) ? placement->leaning_windows + 1 : 0;
    if (placement->leaning_windows == MOST_LEANING_WINDOWS ||
        (node != 0 && book(placement, gain_over_origin(job, node, wall_ns, &activity[node])))) {
        placement->retry_cost_ns += MOST_DEBT_NS;
        return begin_stint(placement, bit(0), POLICY_NEEDS_ORIGIN, ended);
    }
    unsigned doublings = BASE_MIN(placement->failures ? placement->failures - 1 : 0, MOST_DOUBLINGS);
    if (!placement->held_back &&
        stint->wall_ns > placement->retry_cost_ns * (POLICY_RETRY_PATIENCE << doublings))
        return begin_stint(placement, policy_placement_all(job), POLICY_RETRY, ended);
    return false;
}

void policy_placement_retry(struct policy_placement *placement, const struct policy_job *job,
                            struct policy_epoch *ended)
{
    begin_stint(placement, policy_placement_all(job), POLICY_RETRY, ended);
}

static unsigned cpus_of(const struct policy_job *job)
{
    unsigned cpus = 0;
    for (unsigned node = 0; node < job->node_count; node++)
        cpus += job->nodes[node].cpus;
    return cpus;
}

bool policy_placement_is_large(const struct policy_job *job)
{
    return job->team_size > 2 * cpus_of(job) + FEW_THREADS;
}

bool policy_placement_resize(struct policy_placement *placement, const struct policy_job *job,
                             unsigned size_before, struct policy_epoch *ended)
{
    if (!policy_placement_is_large(job)) {
        if (placement->stint.cause == POLICY_LARGE_TEAM)
            placement->retry_cost_ns = BASE_MIN(placement->retry_cost_ns, MOST_DEBT_NS);
        return false;
    }
    if (job->team_size <= size_before + FEW_THREADS)
        return false;
    double moving = job->team_size * (1 - (double)job->nodes[0].cpus / cpus_of(job));
    placement->retry_cost_ns =
        BASE_MAX(placement->retry_cost_ns, moving * THREAD_MOVE_COST * job->fault_cost_ns);
    return placement->stint.nodes != bit(0) && begin_stint(placement, bit(0), POLICY_LARGE_TEAM, ended);
}

void policy_placement_charge(struct policy_placement *placement, double ns)
{
    placement->credit_ns -= ns;
    placement->stint.wall_ns += ns;
}

void policy_placement_rechoose(struct policy_placement *placement, const struct policy_job *job)
{
    placement->stint.nodes = best_few(job, count_of(placement->stint.nodes));
}

double policy_placement_window_ns(const struct policy_placement *placement, const struct policy_job *job)
{
    /* Each window costs a round trip to every node. Debt can grow no faster than time. */
    double least = BASE_MAX(5 * MS, 40 * job->fault_cost_ns * job->node_count);
    if (count_of(placement->stint.nodes) == 1)
        return BASE_MAX(least, LONGEST_WINDOW_NS);
    return BASE_MAX(least, BASE_MIN((placement->credit_ns + MOST_DEBT_NS) / 2, LONGEST_WINDOW_NS));
}
