/* The nodes of each region. Pure; one thread at a time.
 *
 * A scope is a set of regions that use the same nodes. A region that runs long enough to be worth moving the
 * team for gets a scope of its own, whose number is in its record. All other regions share scope 0. Serial
 * code belongs to the scope before it.
 *
 * Regions share data, so the scopes have one account (policy/placement.h), and leave and try nodes together.
 * The exception is a scope that gains more in one visit than it would cost to move all the data there and
 * back. That one stays when another has to leave. */
#ifndef OPENPOP_POLICY_SCOPES_H
#define OPENPOP_POLICY_SCOPES_H

#include "runtime/policy/placement.h"

#define POLICY_SCOPES 32
/* So many epochs that have ended are kept. Each further one replaces the last. */
#define POLICY_HISTORY 224
#define POLICY_DECISIONS (POLICY_HISTORY + POLICY_SCOPES)

enum policy_cause {
    POLICY_START,        /* nothing is known yet */
    POLICY_REMEMBERED,   /* from an earlier run */
    POLICY_THRASHING,    /* pages or threads wait for one another longer than the nodes gain */
    POLICY_NEEDS_ORIGIN, /* on another node, the traffic with the origin costs more than its speed gains */
    POLICY_LARGE_TEAM,   /* moving so many threads would take long */
    POLICY_RETRY,
    POLICY_LONG_REGION, /* the region gets a scope of its own */
};

/* A placement epoch is a span of time with one set of nodes. It has the sums of its windows' estimates. */
struct policy_epoch {
    struct job_nodes nodes;
    enum policy_cause cause;
    double wall_ns;
    double alone_ns; /* what the best single node would have taken */
    double work_ns, settling_ns, faults;
};

struct policy_decision {
    const void *region; /* its address; NULL for scope 0 */
    struct policy_epoch epoch;
    struct policy_epoch before; /* the epoch that led to this one */
};

struct policy_scope {
    struct policy_region *region; /* NULL in scope 0, and in a free one */
    struct policy_epoch epoch, before;
    unsigned visits; /* in this epoch */
};

struct policy_scopes {
    struct policy_placement placement;
    struct policy_epoch whole; /* of all scopes together, since they last left or tried nodes */
    unsigned current, count;
    double fetched_ns; /* placement.fetching_ns when the pages were last wanted home */
    double visit_ns;   /* of the current scope, since it was entered */
    double running_ns; /* of the running region, while it is in scope 0 */
    struct policy_scope items[POLICY_SCOPES];
    unsigned ended_count;
    struct policy_decision ended[POLICY_HISTORY];
};

struct policy_window {
    double wall_ns;
    const struct job_activity *activity; /* by node */
    struct policy_region *region;        /* the last that ran in it, or NULL */
    bool is_one_call;                    /* of that region, throughout */
    bool is_forced; /* threads are being migrated by force, and may not all have arrived */
};

/* `scopes` must be zeroed. `remembered` is the set of nodes that an earlier run advised, or is empty. */
void policy_scopes_start(struct policy_scopes *scopes, const struct policy_job *job,
                         struct job_nodes remembered);
/* After that, gives a region a scope that starts on the nodes which an earlier run chose, while there is
 * room. */
void policy_scopes_resume(struct policy_scopes *scopes, const struct policy_job *job,
                          struct policy_region *region, struct job_nodes remembered);

/* Makes `scope` the current one. End the window first. */
void policy_scopes_enter(struct policy_scopes *scopes, unsigned scope);

/* For a team that had `size_before` threads until now. One that has far more threads than the job has CPUs
 * stays on the origin until moving them is a small part of the time. */
void policy_scopes_resize(struct policy_scopes *scopes, const struct policy_job *job, unsigned size_before);
/* Chooses as many nodes again wherever the team has fallen back, after the job's description has changed. */
void policy_scopes_rechoose(struct policy_scopes *scopes, const struct policy_job *job);

void policy_scopes_step(struct policy_scopes *scopes, const struct policy_job *job,
                        const struct policy_window *window);
/* How long the next window should be. */
double policy_scopes_window_ns(const struct policy_scopes *scopes, const struct policy_job *job);

static inline const struct policy_epoch *policy_scopes_epoch(const struct policy_scopes *scopes)
{
    return &scopes->items[scopes->current].epoch;
}

/* Every scope is on the origin, and the program keeps faulting there on pages that other nodes have. After
 * each yes, the next needs far more faults. */
bool policy_scopes_want_pages_home(struct policy_scopes *scopes);

struct policy_decision policy_scopes_decision(const struct policy_scopes *scopes, unsigned scope);
/* Lists the epochs that have ended, in order, and then those in force. Returns their number. */
unsigned policy_scopes_list(const struct policy_scopes *scopes,
                            struct policy_decision decisions[POLICY_DECISIONS]);

#endif
