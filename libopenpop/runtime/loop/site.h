/* The members of a team on one node, and waiting on their node-local event with a time-out. For a team of
 * several. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_SITE_H
#define OPENPOP_LOOP_SITE_H

#include "common/base/clock.h"
#include "runtime/loop/state.h"
#include "runtime/sync/event.h"

/* False in the child of a fork, which has left the job. */
static inline bool loop_spans_nodes(const struct team_thread *self)
{
    return BASE_UNLIKELY(job_current) && self->size > 1 && self->layout->site_count > 1;
}

/* True in the child of a fork in a team that spanned nodes. It leaves the rest of a loop to its parent. */
static inline bool loop_has_left_job(const struct team_thread *self)
{
    return self->layout->site_count > 1 && !job_current;
}

static inline struct loop_site *loop_site(const struct team_thread *self, unsigned site)
{
    return (struct loop_site *)self->layout->sites[site].shared->share.storage;
}

/* What `site` has heard from the site `sender`, which may be itself. */
static inline struct team_report *loop_site_report(const struct team_thread *self, unsigned site,
                                                   unsigned sender)
{
    return &self->layout->sites[site].shared->reports[sender];
}

/* The pool from which the site's groups refill theirs. It is the second pool of the site's first member,
 * since thieves on other nodes must reach it. NULL if the groups go to the counter themselves. */
static inline struct loop_pool *loop_site_pool(const struct team_thread *self, unsigned site)
{
    const struct team_site_plan *plan = &self->layout->sites[site];
    if (site == 0 || plan->group_count == 1)
        return NULL;
    unsigned member = self->layout->groups[plan->first_group].first_thread;
    return (struct loop_pool *)self->team->members[member]->pool.storage[1];
}

static inline unsigned loop_site_of(const struct team_thread *self, unsigned member)
{
    return self->layout->groups[self->layout->bindings[member].group].site;
}

static inline unsigned loop_member_after(const struct team_thread *self, unsigned distance)
{
    unsigned member = self->number + distance;
    return member < self->size ? member : member - self->size;
}

/* True for the one caller that raises the word to `value`. */
static inline bool loop_site_raise(_Atomic uint64_t *word, uint64_t value)
{
    for (uint64_t seen = atomic_load(word); seen < value;)
        if (atomic_compare_exchange_weak(word, &seen, value))
            return true;
    return false;
}

/* Raises the word at `offset` of every site's struct loop_site to `sequence`, and signals the
 * sites' events. */
static inline void loop_site_announce(const struct team_thread *self, size_t offset, uint64_t sequence)
{
    size_t at = offsetof(struct team_site, share.storage);
    struct loop_site *own = loop_site(self, self->site);
    if (loop_spans_nodes(self)) {
        struct job_notice notice = {at + offset, at + offsetof(struct loop_site, event), sequence};
        job_current->messages.broadcast(self->layout->blocks, self->layout->site_count, notice);
    } else {
        loop_site_raise((_Atomic uint64_t *)((char *)own + offset), sequence);
        sync_event_signal(&own->event);
    }
}

static inline uint32_t loop_site_read_event(const struct team_thread *self)
{
    return sync_event_read(&loop_site(self, self->site)->event);
}

/* One step of a wait for a signal since `seen`. False once the deadline has passed. */
static inline bool loop_site_pause(const struct team_thread *self, uint32_t seen, struct sync_spin *spin,
                                   uint64_t deadline_ns)
{
    uint64_t now = base_clock_ns();
    if (now >= deadline_ns)
        return false;
    if (!sync_spin_step(spin))
        sync_event_sleep_for(&loop_site(self, self->site)->event, seen, deadline_ns - now);
    return true;
}

#endif
