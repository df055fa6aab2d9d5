#include "runtime/policy/placement.h"

#include "common/base/compiler.h"

#define MS 1e6

/* Debt that ends a epoch, and the most credit that a good phase can carry into a bad one. */
#define MOST_DEBT_NS (15 * MS)
#define MOST_CREDIT_NS (100 * MS)
/* The first transfer of data is no debt, but may lose only this much, or this share of the run so far. */
#define TRANSFER_ALLOWANCE_NS (150 * MS)
#define TRANSFER_SHARE 0.1
/* With this much of the single node's speed, half of the nodes may yet gain. */
#define NEAR_MISS 0.7
/* A retry waits twice as long after each further failure. */
#define MOST_DOUBLINGS 5U
/* Short enough that several fall within one call of a long region. */
#define LONGEST_WINDOW_NS (20 * MS)
#define REMEMBERED_RETRY_COST_NS (250 * MS)
/* In a row. A team that is only on its way to another node has fewer. */
#define MOST_LEANING_WINDOWS 5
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

struct policy_placement policy_placement_start(const struct policy_job *job, uint64_t remembered)
{
    remembered &= policy_job_nodes(job);
    if (!remembered)
        return (struct policy_placement){.epoch = {.nodes = policy_job_nodes(job), .cause = POLICY_START}};
    return (struct policy_placement){.epoch = {.nodes = remembered, .cause = POLICY_REMEMBERED},
                                     .retry_cost_ns = REMEMBERED_RETRY_COST_NS};
}

static bool begin_epoch(struct policy_placement *placement, uint64_t nodes, enum policy_cause cause,
                        struct policy_epoch *ended)
{
    *ended = placement->epoch;
    placement->epoch = (struct policy_epoch){.nodes = nodes, .cause = cause};
    placement->credit_ns = 0;
    placement->leaning_windows = 0;
    return true;
}

static bool retreat(struct policy_placement *placement, const struct policy_job *job, enum policy_cause cause,
                    struct policy_epoch *ended)
{
    const struct policy_epoch *epoch = &placement->epoch;
    bool gained = epoch->alone_ns > epoch->wall_ns + MOST_CREDIT_NS;
    bool near_miss =
        cause == POLICY_THRASHING && epoch->alone_ns > NEAR_MISS * (epoch->wall_ns - epoch->settling_ns);
    placement->failures = gained ? 0 : placement->failures + 1;
    double lost_ns = BASE_MAX(epoch->wall_ns - epoch->alone_ns, MOST_DEBT_NS);
    /* The pages must also come back. A transfer that was given up has shown no thrashing, so it is spared
     * that. */
    placement->retry_cost_ns = lost_ns + (gained || cause == POLICY_TRANSFER ? 0 : epoch->settling_ns);
    return begin_epoch(placement, policy_cost_best_nodes(job, near_miss ? count_of(epoch->nodes) / 2 : 1),
                       cause, ended);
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
    struct policy_epoch *epoch = &placement->epoch;
    struct policy_estimate window = policy_cost_estimate(job, epoch->nodes, wall_ns, activity);
    placement->elapsed_ns += wall_ns;
    epoch->wall_ns += wall_ns;
    epoch->alone_ns += window.alone_ns;
    epoch->work_ns += window.work_ns;
    epoch->settling_ns += window.settling_ns;
    epoch->faults += window.faults;

    if (count_of(epoch->nodes) > 1) {
        double gain = window.alone_ns - wall_ns;
        if (book(placement, gain < 0 ? BASE_MIN(gain + window.settling_ns, 0) : gain))
            return retreat(placement, job, POLICY_THRASHING, ended);
        if (epoch->wall_ns - epoch->alone_ns >
            BASE_MAX(TRANSFER_ALLOWANCE_NS, TRANSFER_SHARE * (job->head_start_ns + placement->elapsed_ns)))
            return retreat(placement, job, POLICY_TRANSFER, ended);
        return false;
    }
    unsigned node = (unsigned)__builtin_ctzll(epoch->nodes);
    placement->leaning_windows =
        node != 0 && policy_cost_depends_on_origin(job, node, activity) ? placement->leaning_windows + 1 : 0;
    if (placement->leaning_windows == MOST_LEANING_WINDOWS ||
        (node != 0 && book(placement, policy_cost_gain_over_origin(job, node, wall_ns, activity)))) {
        placement->retry_cost_ns += MOST_DEBT_NS;
        return begin_epoch(placement, bit(0), POLICY_NEEDS_ORIGIN, ended);
    }
    unsigned doublings = BASE_MIN(placement->failures ? placement->failures - 1 : 0, MOST_DOUBLINGS);
    if (!placement->held_back &&
        epoch->wall_ns > placement->retry_cost_ns * (POLICY_RETRY_PATIENCE << doublings))
        return begin_epoch(placement, policy_job_nodes(job), POLICY_RETRY, ended);
    return false;
}

void policy_placement_retry(struct policy_placement *placement, const struct policy_job *job,
                            struct policy_epoch *ended)
{
    begin_epoch(placement, policy_job_nodes(job), POLICY_RETRY, ended);
}

bool policy_placement_is_large(const struct policy_job *job)
{
    return job->team_size > 2 * policy_job_cpus(job, UINT64_MAX) + FEW_THREADS;
}

bool policy_placement_resize(struct policy_placement *placement, const struct policy_job *job,
                             unsigned size_before, struct policy_epoch *ended)
{
    if (!policy_placement_is_large(job)) {
        if (placement->epoch.cause == POLICY_LARGE_TEAM)
            placement->retry_cost_ns = BASE_MIN(placement->retry_cost_ns, MOST_DEBT_NS);
        return false;
    }
    if (job->team_size <= size_before + FEW_THREADS)
        return false;
    placement->retry_cost_ns = BASE_MAX(placement->retry_cost_ns, policy_cost_of_spreading(job));
    return placement->epoch.nodes != bit(0) && begin_epoch(placement, bit(0), POLICY_LARGE_TEAM, ended);
}

void policy_placement_charge(struct policy_placement *placement, double ns)
{
    placement->credit_ns -= ns;
    placement->epoch.wall_ns += ns;
}

void policy_placement_rechoose(struct policy_placement *placement, const struct policy_job *job)
{
    placement->epoch.nodes = policy_cost_best_nodes(job, count_of(placement->epoch.nodes));
}

double policy_placement_window_ns(const struct policy_placement *placement, const struct policy_job *job)
{
    /* Each window costs a round trip to every node. Debt can grow no faster than time. */
    double least = BASE_MAX(5 * MS, 40 * job->prices.fetch_ns * job->node_count);
    if (count_of(placement->epoch.nodes) == 1)
        return BASE_MAX(least, LONGEST_WINDOW_NS);
    return BASE_MAX(least, BASE_MIN((placement->credit_ns + MOST_DEBT_NS) / 2, LONGEST_WINDOW_NS));
}
