/* Decides when a team gives up nodes and when it tries them again. Pure.
 *
 * A placement epoch is a span of time with one set of nodes. For each window of it, policy/cost.h estimates
 * the time that the best single node would have taken. Time gained over that node is credit, and time lost
 * is debt. A little debt ends the epoch. The team tries all nodes again once the likely cost of that is a
 * small part of the time since. */
#ifndef OPENPOP_POLICY_PLACEMENT_H
#define OPENPOP_POLICY_PLACEMENT_H

#include "runtime/policy/cost.h"

/* A retry waits for this many times its cost. */
#define POLICY_RETRY_PATIENCE 40

enum policy_cause {
    POLICY_START,        /* nothing is known yet */
    POLICY_REMEMBERED,   /* from an earlier run */
    POLICY_THRASHING,    /* pages or threads wait for one another longer than the nodes gain */
    POLICY_TRANSFER,     /* the first transfer of the data is taking too long */
    POLICY_NEEDS_ORIGIN, /* on another node, the traffic with the origin costs more than its speed gains */
    POLICY_LARGE_TEAM,   /* moving so many threads would take long */
    POLICY_RETRY,
    POLICY_LONG_REGION, /* the region gets a scope of its own; see policy/scopes.h */
};

/* A placement epoch, with the sums of its windows' estimates. */
struct policy_epoch {
    struct job_nodes nodes;
    enum policy_cause cause;
    double wall_ns;
    double alone_ns; /* what the best single node would have taken */
    double work_ns, settling_ns, faults;
};

struct policy_placement {
    struct policy_epoch epoch;
    double credit_ns;
    unsigned dependent_windows; /* in a row; see policy_cost_depends_on_origin */
    double elapsed_ns;
    double retry_cost_ns; /* what the nodes lost when they were last tried */
    unsigned failures;    /* in a row */

    /* The caller sets these before a step. */
    bool may_not_retry;
    bool is_forced; /* threads are being migrated by force, and may not all have arrived */
};

/* The team has far more threads than the job has CPUs. */
bool policy_placement_is_large(const struct policy_job *job);

/* `remembered` is the set of nodes that an earlier run advised, and may be empty. */
struct policy_placement policy_placement_start(const struct policy_job *job, struct job_nodes remembered);

/* Takes in a window of time and each node's activity in it. Returns true if another epoch begins, and then
 * stores the one before in `ended`. */
bool policy_placement_step(struct policy_placement *placement, const struct policy_job *job, double wall_ns,
                           const struct job_activity *activity, struct policy_epoch *ended);

/* Begins an epoch on every node. */
void policy_placement_retry(struct policy_placement *placement, const struct policy_job *job,
                            struct policy_epoch *ended);

/* For a team that had `size_before` threads until now. One that has grown large stays on the origin until
 * moving its threads is a small part of the time. Returns as policy_placement_step does. */
bool policy_placement_resize(struct policy_placement *placement, const struct policy_job *job,
                             unsigned size_before, struct policy_epoch *ended);

/* Adds time that a later region lost in fetching pages back from these nodes. */
void policy_placement_charge(struct policy_placement *placement, double ns);

/* Chooses as many nodes again, after the job's description has changed. */
void policy_placement_rechoose(struct policy_placement *placement, const struct policy_job *job);

/* How long the next window should be. */
double policy_placement_window_ns(const struct policy_placement *placement, const struct policy_job *job);

#endif
