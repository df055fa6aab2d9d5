/* Placement region by region. Pure; one thread at a time, but for policy_scopes_find.
 *
 * A region that runs long enough to be worth moving the team for is a scope with a placement of its own. All
 * other regions share the first scope. Serial code belongs to the scope before it, and a scope on several
 * nodes pays for the pages that later ones must fetch back. Scopes give up their nodes one by one, but try
 * them again together: regions that share data may gain only if all are spread. Only a scope's first try
 * comes early, and alone. */
#ifndef OPENPOP_POLICY_SCOPES_H
#define OPENPOP_POLICY_SCOPES_H

#include "runtime/policy/placement.h"

#define POLICY_SCOPES 32
/* Of the epochs that have ended, so many are kept; a later one replaces the last. */
#define POLICY_HISTORY 224
#define POLICY_DECISIONS (POLICY_HISTORY + POLICY_SCOPES)

struct policy_decision {
    const void *region; /* NULL for the first scope */
    struct policy_epoch epoch;
    struct policy_epoch before; /* what led to it */
};

struct policy_scope {
    _Atomic(const void *) region; /* NULL in the first scope, and in one that is free */
    struct policy_placement placement;
    struct policy_epoch before;
    unsigned visits; /* in this epoch */
    bool untried;    /* it is on one node for the sake of other regions */
};

struct policy_scopes {
    unsigned current;
    unsigned last_spread; /* while that scope is on several nodes, it pays for what others fetch back */
    const void *blamed;   /* the region that ran when the first scope last fell back */
    _Atomic unsigned count;
    double visit_ns;                /* the work of the current scope since it was entered */
    double running_ns;              /* the work of the running region, while it is in the first scope */
    double since_retry_ns, lost_ns; /* by all scopes since they last tried together, fetching back included */
    struct policy_scope items[POLICY_SCOPES];
    unsigned ended_count;
    struct policy_decision ended[POLICY_HISTORY];
};

/* `scopes` is zeroed. */
void policy_scopes_start(struct policy_scopes *scopes, const struct policy_job *job, uint64_t remembered);
/* Then gives a region a scope that starts on the nodes which an earlier run chose, while there is room. */
void policy_scopes_resume(struct policy_scopes *scopes, const struct policy_job *job, const void *region,
                          uint64_t remembered);

/* Any thread. */
unsigned policy_scopes_find(const struct policy_scopes *scopes, const void *region);
/* End the window first. */
void policy_scopes_enter(struct policy_scopes *scopes, unsigned scope);

/* After job->team_size has changed. */
void policy_scopes_resize(struct policy_scopes *scopes, const struct policy_job *job, unsigned size_before);

/* Takes in a window, as policy_placement_step does, but may change `activity`. `region` is NULL unless one
 * call of it has run throughout. */
void policy_scopes_step(struct policy_scopes *scopes, const struct policy_job *job, double wall_ns,
                        struct job_activity *activity, const void *region);

static inline struct policy_placement *policy_scopes_placement(struct policy_scopes *scopes)
{
    return &scopes->items[scopes->current].placement;
}

/* The current scope and every long region are on the origin, and the last try gained nothing. */
bool policy_scopes_have_come_home(const struct policy_scopes *scopes);

struct policy_decision policy_scopes_decision(const struct policy_scopes *scopes, unsigned scope);
/* Those that have ended, in order, and then those in force. Returns their number. */
unsigned policy_scopes_list(const struct policy_scopes *scopes,
                            struct policy_decision decisions[POLICY_DECISIONS]);

#endif
