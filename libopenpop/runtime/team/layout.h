/* The shape of a team's tree: threads in groups, and groups in sites (see node_local.h). A layout never
 * changes, so any member may read it. A move creates a new one. */
#ifndef OPENPOP_TEAM_LAYOUT_H
#define OPENPOP_TEAM_LAYOUT_H

#include "runtime/sync/event.h"
#include "runtime/team/node_local.h"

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
    unsigned join_count; /* its groups that have a worker */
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
    struct task_peer *peers;       /* the sites again, as task/ sees them */
    void **blocks;                 /* their `shared` again, for broadcasts */
    struct team_binding *bindings; /* by thread number */
};

/* The sites form a tree, numbered level by level. */
static inline unsigned team_parent_site(unsigned site)
{
    return (site - 1) / JOB_FAN_OUT;
}

static inline unsigned team_child_site(unsigned site, unsigned index)
{
    return site * JOB_FAN_OUT + 1 + index;
}

static inline unsigned team_child_count(const struct team_layout *layout, unsigned site)
{
    unsigned first = team_child_site(site, 0);
    return first < layout->site_count ? BASE_MIN(layout->site_count - first, JOB_FAN_OUT) : 0;
}

/* Takes ownership of `bindings`, which come from the heap with their positions set. */
struct team_layout *team_layout_create(struct team *team, struct team_binding *bindings);
/* `layout` may be NULL. */
void team_layout_destroy(struct team_layout *layout);

struct team_counters *team_layout_counters(const struct team_layout *layout, unsigned group);

/* Signals an event of any site. Another node's gets a message, because touching it would migrate the thread.
 */
static inline void team_signal_event(const struct team_thread *self, unsigned site, _Atomic uint32_t *event)
{
    if (job_current && site != self->site)
        job_current->messages.post((void *)event, event, 0, event);
    else
        sync_event_signal(event);
}

#endif
