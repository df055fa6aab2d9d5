#include "runtime/policy/placement.h"

#include "common/base/compiler.h"

#define MS 1e6

/* This much debt ends an epoch. */
#define MOST_DEBT_NS (15 * MS)
/* A good phase of the program carries at most this much credit into a bad one. */
#define MOST_CREDIT_NS (100 * MS)
/* The first transfer of data is no debt, but may lose only this much, or this share of the run so far. */
#define TRANSFER_ALLOWANCE_NS (150 * MS)
#define TRANSFER_SHARE 0.1
/* If the nodes reached this share of a single node's speed, half of them are tried next. */
#define NEAR_MISS 0.7
/* A retry waits twice as long after each further failure. */
#define MOST_DOUBLINGS 5U
/* Short enough that several fall within one call of a long region. */
#define LONGEST_WINDOW_NS (20 * MS)
#define REMEMBERED_RETRY_COST_NS (250 * MS)
/* So many windows in a row that depend on the origin send the team there. */
#define MOST_DEPENDENT_WINDOWS 5
/* A thread is migrated by force only after it has computed for a while, which takes long if it thrashes.
 * Until it has left the origin, its faults say nothing about the new node. */
#define MOST_WINDOWS_IN_TRANSIT 50
/* A team counts as large if it has this many threads more than twice the CPUs. */
#define FEW_THREADS 16

struct policy_placement policy_placement_start(const struct policy_job *job, struct job_nodes remembered)
{
    for (unsigned node = job->node_count; node < JOB_MAX_NODES; node++)
        job_nodes_remove(&remembered, node);
    if (job_nodes_is_empty(&remembered))
        return (struct policy_placement){.epoch = {.nodes = policy_job_nodes(job), .cause = POLICY_START}};
    return (struct policy_placement){.epoch = {.nodes = remembered, .cause = POLICY_REMEMBERED},
                                     .retry_cost_ns = REMEMBERED_RETRY_COST_NS};
}

static bool begin_epoch(struct policy_placement *placement, struct job_nodes nodes, enum policy_cause cause,
                        struct policy_epoch *ended)
{
    *ended = placement->epoch;
    placement->epoch = (struct policy_epoch){.nodes = nodes, .cause = cause};
    placement->credit_ns = 0;
    placement->dependent_windows = 0;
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
    /* After a failed try the pages must also come back. A transfer that was cut short has not shown that it
     * would fail, so it is not charged for that. */
    placement->retry_cost_ns = lost_ns + (gained || cause == POLICY_TRANSFER ? 0 : epoch->settling_ns);
    return begin_epoch(placement,
                       policy_cost_best_nodes(job, near_miss ? job_nodes_count(&epoch->nodes) / 2 : 1), cause,
                       ended);
}

/* Returns true if the debt is now too high. */
static bool add_credit(struct policy_placement *placement, double gain_ns)
{
    placement->credit_ns = BASE_MIN(placement->credit_ns + gain_ns, MOST_CREDIT_NS);
    return placement->credit_ns < -MOST_DEBT_NS;
}

bool policy_placement_step(struct policy_placement *placement, const struct policy_job *job, double wall_ns,
                           const struct job_activity *activity, struct policy_epoch *ended)
{
    struct policy_epoch *epoch = &placement->epoch;
    struct policy_estimate window = policy_cost_estimate(job, &epoch->nodes, wall_ns, activity);
    placement->elapsed_ns += wall_ns;
    epoch->wall_ns += wall_ns;
    epoch->alone_ns += window.alone_ns;
    epoch->work_ns += window.work_ns;
    epoch->settling_ns += window.settling_ns;
    epoch->faults += window.faults;

    if (job_nodes_count(&epoch->nodes) > 1) {
        double gain = window.alone_ns - wall_ns;
        if (add_credit(placement, gain < 0 ? BASE_MIN(gain + window.settling_ns, 0) : gain))
            return retreat(placement, job, POLICY_THRASHING, ended);
        if (epoch->wall_ns - epoch->alone_ns >
            BASE_MAX(TRANSFER_ALLOWANCE_NS, TRANSFER_SHARE * (job->head_start_ns + placement->elapsed_ns)))
            return retreat(placement, job, POLICY_TRANSFER, ended);
        return false;
    }
    unsigned node = job_nodes_first(&epoch->nodes);
    placement->dependent_windows = node != 0 && policy_cost_depends_on_origin(job, node, activity)
                                       ? placement->dependent_windows + 1
                                       : 0;
    bool in_transit = placement->is_forced && activity[0].fault_ns > 0;
    if (placement->dependent_windows >= (in_transit ? MOST_WINDOWS_IN_TRANSIT : MOST_DEPENDENT_WINDOWS) ||
        (node != 0 && add_credit(placement, policy_cost_gain_over_origin(job, node, wall_ns, activity)))) {
        placement->retry_cost_ns += MOST_DEBT_NS;
        return begin_epoch(placement, job_nodes_only(0), POLICY_NEEDS_ORIGIN, ended);
    }
    unsigned doublings = BASE_MIN(placement->failures ? placement->failures - 1 : 0, MOST_DOUBLINGS);
    if (!placement->may_not_retry &&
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
    return job->team_size > 2 * policy_job_cpus(job, NULL) + FEW_THREADS;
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
    return !job_nodes_is_only(&placement->epoch.nodes, 0) &&
           begin_epoch(placement, job_nodes_only(0), POLICY_LARGE_TEAM, ended);
}

void policy_placement_charge(struct policy_placement *placement, double ns)
{
    placement->credit_ns -= ns;
    placement->epoch.wall_ns += ns;
}

void policy_placement_rechoose(struct policy_placement *placement, const struct policy_job *job)
{
    placement->epoch.nodes = policy_cost_best_nodes(job, job_nodes_count(&placement->epoch.nodes));
}

double policy_placement_window_ns(const struct policy_placement *placement, const struct policy_job *job)
{
    /* Each window costs a round trip to every node. Debt can grow no faster than time. */
    double least = BASE_MAX(5 * MS, 40 * job->prices.fetch_ns * job->node_count);
    if (job_nodes_count(&placement->epoch.nodes) == 1)
        return BASE_MAX(least, LONGEST_WINDOW_NS);
    return BASE_MAX(least, BASE_MIN((placement->credit_ns + MOST_DEBT_NS) / 2, LONGEST_WINDOW_NS));
}
