/* Reads what the nodes have done in a window of time. One thread at a time.
 *
 * Asking a node costs a round trip and disturbs it, so a large job is sampled. The first nodes are all asked.
 * The others form strata that double in size, and the middle node of each stands for the rest. Thus work that
 * reaches only the first threads is not missed, and 1,024 nodes take 15 readings. */
#ifndef OPENPOP_POLICY_ACTIVITY_H
#define OPENPOP_POLICY_ACTIVITY_H

#include "runtime/policy/cost.h"

typedef void policy_activity_reader(unsigned node, struct job_activity *totals);

struct policy_activity {
    policy_activity_reader *read;
    struct policy_reading {
        struct job_activity totals;
        uint64_t at_ns;
    } * readings; /* the latest, by node */
    uint64_t at_ns;

    /* Of the last window. */
    struct job_activity *since; /* by node */
    struct job_nodes working;
};

/* Its memory is never freed. */
void policy_activity_init(struct policy_activity *activity, unsigned node_count,
                          policy_activity_reader *read);

/* Ends a window in which the team was to use `nodes`. Others, except the origin, are asked only until they
 * have stopped working. */
void policy_activity_read(struct policy_activity *activity, const struct policy_job *job,
                          const struct job_nodes *nodes, uint64_t now_ns);

#endif
