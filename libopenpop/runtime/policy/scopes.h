/* Placement region by region. Pure; one thread at a time.
 *
 * A scope is a set of regions that share one placement. A region that runs long enough to be worth moving
 * the team for gets a scope of its own, whose number is in its record. All other regions share scope 0.
 * Serial code belongs to the scope before it. A scope on several nodes is charged for the pages that later
 * scopes must fetch back.
 *
 * Scopes give up their nodes one by one, but try them again together, because regions that share data may
 * gain only if all of them are spread. Only a new scope's first try comes early and alone. */
#ifndef OPENPOP_POLICY_SCOPES_H
#define OPENPOP_POLICY_SCOPES_H

#include "runtime/policy/placement.h"
#include "runtime/policy/region.h"

#define POLICY_SCOPES 32
/* So many epochs that have ended are kept. Each further one replaces the last. */
#define POLICY_HISTORY 224
#define POLICY_DECISIONS (POLICY_HISTORY + POLICY_SCOPES)

struct policy_decision {
    const void *region; /* its address; NULL for scope 0 */
    struct policy_epoch epoch;
    struct policy_epoch before; /* the epoch that led to this one */
};

struct policy_scope {
    struct policy_region *region; /* NULL in scope 0, and in a free one */
    struct policy_placement placement;
    struct policy_epoch before;
    unsigned visits; /* in this epoch */
    bool untried;    /* it inherited a single node from other regions, and has not tried more itself */
};

struct policy_scopes {
    unsigned current;
    unsigned last_spread; /* while that scope is on several nodes, it pays for what others fetch back */
    const struct policy_region *blamed; /* the region that ran when scope 0 last fell back */
    unsigned count;
    double visit_ns;                /* the work of the current scope since it was entered */
    double running_ns;              /* the work of the running region, while it is in scope 0 */
    double since_retry_ns, lost_ns; /* by all scopes since they last tried together, fetching back included */
    struct policy_scope items[POLICY_SCOPES];
    unsigned ended_count;
    struct policy_decision ended[POLICY_HISTORY];
};

/* `scopes` must be zeroed. `remembered` is as for policy_placement_start. */
void policy_scopes_start(struct policy_scopes *scopes, const struct policy_job *job,
                         struct job_nodes remembered);
/* After that, gives a region a scope that starts on the nodes which an earlier run chose, while there is
 * room. */
void policy_scopes_resume(struct policy_scopes *scopes, const struct policy_job *job,
                          struct policy_region *region, struct job_nodes remembered);

/* Makes `scope` the current one. End the window first. */
void policy_scopes_enter(struct policy_scopes *scopes, unsigned scope);

/* After job->team_size has changed. */
void policy_scopes_resize(struct policy_scopes *scopes, const struct policy_job *job, unsigned size_before);

/* Takes in a window, as policy_placement_step does, but may change `activity`. `region` is NULL unless one
 * call of it has run throughout. */
void policy_scopes_step(struct policy_scopes *scopes, const struct policy_job *job, double wall_ns,
                        struct job_activity *activity, struct policy_region *region);

static inline struct policy_placement *policy_scopes_placement(struct policy_scopes *scopes)
{
    return &scopes->items[scopes->current].placement;
}

/* The current scope and every long region are on the origin, and the last try gained nothing. */
bool policy_scopes_have_come_home(const struct policy_scopes *scopes);

struct policy_decision policy_scopes_decision(const struct policy_scopes *scopes, unsigned scope);
/* Lists the epochs that have ended, in order, and then those in force. Returns their number. */
unsigned policy_scopes_list(const struct policy_scopes *scopes,
                            struct policy_decision decisions[POLICY_DECISIONS]);

#endif
