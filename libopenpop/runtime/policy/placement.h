/* Decides when a team gives up nodes and when it tries them again. Pure.
 *
 * A try is a span of time in which threads are away from the origin. For each window of it, policy/cost.h
 * estimates the gain over the best single node, and the team keeps one account of that. The first transfer of
 * a page is paid once, so it is not entered. The try ends when the debt exceeds a limit. The limit grows with
 * the data, as do the costs of learning what to prefetch, of an exchange between two phases and of going
 * home.
 *
 * So a try that fails loses a bounded time, and the next one waits until that is a small part of the run. It
 * comes sooner if the regions that made the loss have stopped running. */
#ifndef OPENPOP_POLICY_PLACEMENT_H
#define OPENPOP_POLICY_PLACEMENT_H

#include "runtime/policy/cost.h"
#include "runtime/policy/region.h"

/* A retry waits for this many times its cost. */
#define POLICY_RETRY_PATIENCE 40

/* Zero it at the start. */
struct policy_placement {
    /* Of the try. */
    double new_pages, settling_ns;
    double gain_ns, best_gain_ns; /* now, and at its highest */
    double losing_ns;             /* the time since it was highest, without first transfers */
    uint64_t slump;               /* numbers that time, for the regions that ran in it */

    /* Since it has ended. */
    double cost_ns;     /* the likely loss of another */
    double fetching_ns; /* spent in fetching pages back */
    double waited_ns;
    double changed_ns; /* in other regions, since one of the slump last ran */
    unsigned failures; /* in a row */
};

/* Takes in a window of a try, in which `region` ran last, or none. Returns true if the try must end. */
bool policy_placement_try(struct policy_placement *placement, const struct policy_job *job, double wall_ns,
                          const struct policy_estimate *window, struct policy_region *region);
/* Whether the nodes were nearly as fast as one in the slump, so that half of them may gain. */
bool policy_placement_missed_narrowly(const struct policy_placement *placement);
/* Roughly what it takes to move the data of the try once more. */
double policy_placement_moving_ns(const struct policy_placement *placement);
/* Ends the try. Another may follow at once, on fewer nodes or for fewer regions. */
void policy_placement_retreat(struct policy_placement *placement, const struct policy_job *job);

/* Takes in a window on one node. Returns true if it is time to try all nodes. */
bool policy_placement_wait(struct policy_placement *placement, double wall_ns,
                           const struct policy_estimate *window, const struct policy_region *region);
/* Opens a new account. */
void policy_placement_retry(struct policy_placement *placement);

#endif
