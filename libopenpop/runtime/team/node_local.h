/* The words through which a team's threads synchronise. A *group* is the members in one domain, and a *site*
 * is the members on one node. Their memory is node-local in a job, so waiting on it moves no page. It is
 * reused but never freed, so a signal that outlasts its team does no harm. */
#ifndef OPENPOP_TEAM_NODE_LOCAL_H
#define OPENPOP_TEAM_NODE_LOCAL_H

#include "common/job/job.h"
#include "runtime/sync/cohort.h"
#include "runtime/team/team.h"

#define TEAM_COHORTS 4

/* What a fork tells the workers. It is written in this order, so whoever sees the phase word sees the rest.
 */
struct team_start {
    struct settings_icvs icvs;
    team_function *function;
    void *data;
    _Atomic uint64_t phase_word; /* of the last fork or barrier: see tree.h */
};

struct team_counters {
    _Atomic uint32_t arrivals; /* a count, with flags in the high bits */
    _Atomic uint32_t singles;  /* the single constructs claimed so far; in the first group only */
};

/* One level of the tree that combines a reduction. */
struct team_reduction {
    _Atomic(struct team_partial *) partials; /* NULL while no thread is combining */
    _Atomic uint32_t arrivals;
    _Atomic uint32_t rounds; /* how often all members have arrived */
    _Atomic uint32_t ended;  /* an event for the threads whose data is being combined */
};

struct team_cohort {
    _Alignas(ARCH_CACHE_LINE) _Atomic(struct sync_lock *) lock;
    struct sync_cohort queue;
};

struct team_group {
    /* The ICVs seldom change, and end one cache line. All else that a waiter reads begins the next. */
    _Alignas(ARCH_CACHE_LINE) char gap[ARCH_CACHE_LINE - sizeof(struct settings_icvs)];
    struct team_start start;
    _Atomic uint64_t joined; /* the phase word of this node's last join; in the first group only */
    /* A small group counts here, so that the last to arrive already owns the line that it must write. A large
     * one counts in `far`, because each arrival here would disturb every waiter. */
    struct team_counters near;
    _Atomic uint32_t event;

    _Alignas(ARCH_CACHE_LINE) struct team_counters far;
    _Alignas(ARCH_CACHE_LINE) struct sync_lock refill; /* held while fetching the group's next loop chunks */
    _Alignas(ARCH_CACHE_LINE) struct team_reduction reduction;
    struct team_cohort cohorts[TEAM_COHORTS];
};

/* The site's state of work-sharing. It starts zeroed and belongs to loop/. */
struct team_site_share {
    _Alignas(uint64_t) char storage[2 * ARCH_CACHE_LINE]; /* struct loop_site */
};

/* What a site has heard from another about loops: see loop/steal.c and loop/arrival.c. */
struct team_report {
    _Atomic uint64_t ending;
    _Atomic uint64_t arrived;
};

struct team_site {
    _Alignas(ARCH_CACHE_LINE) _Atomic uint32_t arrivals; /* of its groups */
    _Alignas(ARCH_CACHE_LINE) struct team_reduction reduction;
    _Alignas(ARCH_CACHE_LINE) struct task_inbox inbox;
    _Alignas(ARCH_CACHE_LINE) struct team_site_share share;
    _Alignas(ARCH_CACHE_LINE) _Atomic uint64_t arrived[JOB_FAN_OUT];  /* each child's last phase word */
    _Alignas(ARCH_CACHE_LINE) struct job_chunk_counter chunk_counter; /* in the first site only */
    /* By site, with room for every node of the job. The offers of tasks follow, by node. */
    _Alignas(ARCH_CACHE_LINE) struct team_report reports[];
};

/* These create the memory on first use, and then return the same every time. They are for the one thread that
 * is laying the team out. */
struct team_group *team_node_local_group(struct team *team, unsigned node, unsigned domain);
struct team_site *team_node_local_site(struct team *team, unsigned node);
/* Does not touch the site. */
_Atomic uint64_t *team_node_local_offers(struct team_site *site);

/* Leaves an ended team's groups and sites to other teams. */
void team_node_local_release(struct team *team);
void team_node_local_after_fork(void);

#endif
