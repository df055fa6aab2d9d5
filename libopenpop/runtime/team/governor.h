/* The state behind team/placement.h, and the thread that keeps it up to date. For placement.c alone. */
#ifndef OPENPOP_TEAM_GOVERNOR_H
#define OPENPOP_TEAM_GOVERNOR_H

#include <pthread.h>

#include "runtime/team/placement.h"

/* On pages of its own: other nodes read the runtime's globals all the time. */
struct team_governor {
    /* Written by the primary thread. */
    _Atomic(const void *) region; /* NULL between regions */
    _Atomic uint64_t calls;
    _Atomic unsigned scope; /* a copy of scopes.current */
    bool counting;
    uint64_t started_ns;

    pthread_mutex_t lock; /* of all the rest */
    bool given_up, applied, summoned;
    bool balanced;    /* the team is seated by speed */
    uint64_t nodes;   /* that the team has last been told */
    uint64_t working; /* the nodes that worked in the last window */
    uint64_t visited; /* the nodes that may have written pages since they last gave them back */
    uint64_t cut_for; /* the nodes for which the latest region got fewer threads; or 0 */
    unsigned cut_size;
    struct team_position *placed; /* if the team has places: its members' positions on all nodes */
    double misses;
    uint64_t window_began_ns, window_calls;
    struct policy_job job;
    struct job_activity totals[JOB_MAX_NODES];
    struct policy_scopes scopes;
};

/* If the system refuses the thread, the team stays as it starts. */
struct team_governor *team_governor_start(void);

/* These need the lock. */
void team_governor_describe_nodes(struct team_governor *governor);
void team_governor_end_window(struct team_governor *governor);
unsigned team_governor_cpus(const struct team_governor *governor, uint64_t nodes);
/* The team was cut too small for its new nodes, so they begin with the next region. */
bool team_governor_waits(const struct team_governor *governor);
/* Tells the team, if its nodes have changed. */
void team_governor_announce(struct team_governor *governor);
/* Seats the team on `nodes`, by their numbers of CPUs. Members whose places are there stay. */
void team_governor_bind(const struct team_governor *governor, uint64_t nodes, struct team_binding *seats);
/* Where that member belongs now. */
unsigned team_governor_domain(const struct team_governor *governor, unsigned number);

#endif
