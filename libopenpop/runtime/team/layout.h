/* A team's tree: threads in groups (one a domain) in sites (one a node). For team/ and work/.
 *
 * The shape is a `team_layout`, which never changes: a move makes a new one. What threads write is in
 * `team_group` and `team_site`. Those are anchored on their node in a job, and are never freed, so a signal
 * that outlasts its team does no harm. */
#ifndef OPENPOP_TEAM_LAYOUT_H
#define OPENPOP_TEAM_LAYOUT_H

#include "common/job/job.h"
#include "runtime/sync/cohort.h"
#include "runtime/sync/event.h"
#include "runtime/team/region.h"

#define TEAM_COHORTS 4

/* Published in this order, so whoever sees the stamp sees the rest. */
struct team_start {
    struct settings_icvs icvs;
    team_function *function;
    void *data;
    _Atomic uint64_t stamp; /* of the last start or release */
};

struct team_counters {
    _Atomic uint32_t arrivals; /* a count, with flags above */
    _Atomic uint32_t singles;  /* claimed so far; in the first group only */
};

/* One level of a reduction. */
struct team_meeting {
    _Atomic(struct team_offer *) offers; /* NULL without a leader */
    _Atomic uint32_t arrivals;
    _Atomic uint32_t rounds; /* in which all have arrived */
    _Atomic uint32_t ended;  /* the followers' event */
};

struct team_cohort {
    _Alignas(ARCH_CACHE_LINE) _Atomic(struct sync_lock *) lock;
    struct sync_cohort queue;
};

struct team_group {
    /* The ICVs end one line and seldom change. All else that a waiter reads begins the next. */
    _Alignas(ARCH_CACHE_LINE) char gap[ARCH_CACHE_LINE - sizeof(struct settings_icvs)];
    struct team_start start;
    _Atomic uint64_t joined; /* the stamp of this node's last join; in the first group only */
    /* A small group counts here, so that the last to arrive has the line that it must write. In a large one
     * each arrival would disturb every waiter. */
    struct team_counters near;
    _Atomic uint32_t event;

    _Alignas(ARCH_CACHE_LINE) struct team_counters far;
    _Alignas(ARCH_CACHE_LINE) struct sync_lock refill; /* of its pool of tickets */
    _Alignas(ARCH_CACHE_LINE) struct team_meeting meeting;
    struct team_cohort cohorts[TEAM_COHORTS];
};

struct team_site {
    _Alignas(ARCH_CACHE_LINE) _Atomic uint32_t arrivals;
    _Alignas(ARCH_CACHE_LINE) struct team_meeting meeting;
    _Alignas(ARCH_CACHE_LINE) struct task_inbox inbox;
    _Alignas(ARCH_CACHE_LINE) struct team_site_share share;
    /* In the first site only. */
    _Alignas(ARCH_CACHE_LINE) struct job_counter tickets;
    _Alignas(ARCH_CACHE_LINE) _Atomic uint64_t arrived[JOB_MAX_NODES]; /* each other site's last stamp */
};

struct team_group_plan {
    struct team_group *shared;
    unsigned size;
    unsigned site;
    unsigned first_thread;
};

struct team_site_plan {
    struct team_site *shared;
    struct task_pool *tasks;
    unsigned node;
    unsigned size;
    unsigned first_group;
    unsigned group_count;
    unsigned join_quorum; /* its groups that have a worker */
};

struct team_binding {
    struct team_position position;
    unsigned group;
    unsigned task_slot;
};

/* Thread 0 is in the first group, which is in the first site. A site's groups are consecutive. */
struct team_layout {
    unsigned group_count;
    unsigned site_count;
    struct team_group_plan *groups;
    struct team_site_plan *sites;
    struct task_peer *peers; /* the sites again, for their task pools */
    struct team_binding *seats;
};

/* Takes over `seats`, from team_alloc, whose positions are set. */
struct team_layout *team_layout_create(struct team *team, struct team_binding *seats);
/* `layout` may be NULL. */
void team_layout_destroy(struct team_layout *layout);

struct team_counters *team_layout_counters(const struct team_layout *layout, unsigned group);

/* Signals an event of that site. Touching it from another node would move the thread. */
static inline void team_signal_event(const struct team_thread *self, unsigned site, _Atomic uint32_t *event)
{
    if (job_current && site != self->site)
        job_current->messages.post((void *)event, event, 0, event);
    else
        sync_event_signal(event);
}

#endif
