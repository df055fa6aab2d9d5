/* Which nodes a team should use, decided again and again from how the nodes have spent their time. Pure.
 *
 * The time in which CPUs ran the program's own code says how long the best single node would have taken for
 * the same work. Serial code is in it, and so are the faults that it pays for what a region left elsewhere.
 * Time gained over that node is credit, and time lost is debt. A little debt ends the use of the nodes;
 * another try follows once its likely cost is a small part of the time since. */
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
    POLICY_NEEDS_ORIGIN, /* on another node, the trips to the origin cost more than its speed gains */
    POLICY_LARGE_TEAM,   /* moving so many threads would take long */
    POLICY_RETRY,
    POLICY_LONG_REGION, /* it is placed by itself from now on */
};

/* The sums of a span of time with one set of nodes. */
struct policy_epoch {
    uint64_t nodes; /* a bit for each */
    enum policy_cause cause;
    double wall_ns;
    double alone_ns; /* what the best single node would have taken */
    double work_ns, settling_ns, faults;
};

struct policy_placement {
    struct policy_epoch epoch;
    double credit_ns;
    unsigned leaning_windows; /* in a row, in which traffic with the origin undid the node's gain */
    double elapsed_ns;
    double retry_cost_ns; /* what the nodes lost when they were last tried */
    unsigned failures;    /* in a row */
    bool held_back;       /* the caller allows no retry now */
};

/* The team has far more threads than the job has CPUs. */
bool policy_placement_is_large(const struct policy_job *job);

/* `remembered` is a set of nodes, or 0. */
struct policy_placement policy_placement_start(const struct policy_job *job, uint64_t remembered);

/* Takes in a window of time, and each node's activity in it. True if another epoch begins; then `ended` has
 * the one before. */
bool policy_placement_step(struct policy_placement *placement, const struct policy_job *job, double wall_ns,
                           const struct job_activity *activity, struct policy_epoch *ended);

/* Begins a epoch on every node. */
void policy_placement_retry(struct policy_placement *placement, const struct policy_job *job,
                            struct policy_epoch *ended);

/* For a team that had `size_before` threads until now. One that has grown large stays on the origin until
 * moving its threads is a small part of the time. Returns as policy_placement_step does. */
bool policy_placement_resize(struct policy_placement *placement, const struct policy_job *job,
                             unsigned size_before, struct policy_epoch *ended);

/* Counts time that was lost later, in fetching back what these nodes had. */
void policy_placement_charge(struct policy_placement *placement, double ns);

/* Chooses as many nodes again, after the job's description has changed. */
void policy_placement_rechoose(struct policy_placement *placement, const struct policy_job *job);

/* How long the next window should be. */
double policy_placement_window_ns(const struct policy_placement *placement, const struct policy_job *job);

#endif
