/* Placement region by region. Pure; one thread at a time, but for sched_scopes_find.
 *
 * A region that runs long enough to be worth moving the team for is a scope with a placement of its own. All
 * other regions share the first scope. Serial code belongs to the scope before it, and a scope on several
 * nodes pays for the pages that later ones must fetch back. Scopes give up their nodes one by one, but try
 * them again together: regions that share data may gain only if all are spread. Only a scope's first try
 * comes early, and alone. */
#ifndef OPENPOP_SCHED_SCOPES_H
#define OPENPOP_SCHED_SCOPES_H

#include "sched/placement.h"

#define SCHED_SCOPES 32
/* Of the stints that have ended, so many are kept; a later one replaces the last. */
#define SCHED_HISTORY 224
#define SCHED_DECISIONS (SCHED_HISTORY + SCHED_SCOPES)

struct sched_decision {
    const void *region; /* NULL for the first scope */
    struct sched_stint stint;
    struct sched_stint before; /* what led to it */
};

struct sched_scope {
    _Atomic(const void *) region; /* NULL in the first scope, and in one that is free */
    struct sched_placement placement;
    struct sched_stint before;
    unsigned visits; /* in this stint */
    bool untried;    /* it is on one node for the sake of other regions */
};

struct sched_scopes {
    unsigned current;
    unsigned last_spread; /* while that scope is on several nodes, it pays for what others fetch back */
    const void *blamed;   /* the region that ran when the first scope last fell back */
    _Atomic unsigned count;
    double visit_ns;                /* the work of the current scope since it was entered */
    double running_ns;              /* the work of the running region, while it is in the first scope */
    double since_retry_ns, lost_ns; /* by all scopes since they last tried together, fetching back included */
    struct sched_scope items[SCHED_SCOPES];
    unsigned ended_count;
    struct sched_decision ended[SCHED_HISTORY];
};

/* `scopes` is zeroed. */
void sched_scopes_start(struct sched_scopes *scopes, const struct sched_job *job, uint64_t remembered);
/* Then gives a region a scope that starts on the nodes which an earlier run chose, while there is room. */
void sched_scopes_resume(struct sched_scopes *scopes, const struct sched_job *job, const void *region,
                         uint64_t remembered);

/* Any thread. */
unsigned sched_scopes_find(const struct sched_scopes *scopes, const void *region);
/* End the window first. */
void sched_scopes_enter(struct sched_scopes *scopes, unsigned scope);

/* After job->team_size has changed. */
void sched_scopes_resize(struct sched_scopes *scopes, const struct sched_job *job, unsigned size_before);

/* Takes in a window, as sched_placement_step does, but may change `activity`. `region` is NULL unless one
 * call of it has run throughout. */
void sched_scopes_step(struct sched_scopes *scopes, const struct sched_job *job, double wall_ns,
                       struct span_activity *activity, const void *region);

static inline struct sched_placement *sched_scopes_placement(struct sched_scopes *scopes)
{
    return &scopes->items[scopes->current].placement;
}

/* The current scope and every long region are on the origin, and the last try gained nothing. */
bool sched_scopes_have_come_home(const struct sched_scopes *scopes);

struct sched_decision sched_scopes_decision(const struct sched_scopes *scopes, unsigned scope);
/* Those that have ended, in order, and then those in force. Returns their number. */
unsigned sched_scopes_list(const struct sched_scopes *scopes,
                           struct sched_decision decisions[SCHED_DECISIONS]);

#endif
