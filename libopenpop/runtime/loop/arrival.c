#include "runtime/loop/arrival.h"

#include "runtime/loop/pool.h"
#include "runtime/loop/site.h"
#include "runtime/loop/steal.h"

/* All accesses are sequentially consistent, so of two members that arrive together, one sees the other. */
static bool is_site_complete(const struct team_thread *self)
{
    for (unsigned distance = 1; distance < self->size; distance++) {
        unsigned member = loop_member_after(self, distance);
        if (loop_site_of(self, member) == self->site && !loop_has_arrived(self, loop_pool_of(self, member)))
            return false;
    }
    return true;
}

/* Reports to the first site. With only two sites, each reports to the other, which saves the answer. If an
 * older post overwrites a newer one, the readers only wait until their time-out. */
static void report(const struct team_thread *self)
{
    uint64_t sequence = self->loop.sequence;
    if (!loop_site_raise(&loop_site_report(self, self->site, self->site)->arrived, sequence))
        return;
    sync_event_signal(&loop_site(self, self->site)->event);
    if (self->site != 0 || self->layout->site_count == 2) {
        unsigned other = self->site == 0 ? 1 : 0;
        job_current->messages.post((void *)&loop_site_report(self, other, self->site)->arrived, &sequence,
                                   sizeof sequence, &loop_site(self, other)->event);
    }
}

static bool have_all_arrived(const struct team_thread *self, uint64_t sequence)
{
    struct loop_site *own = loop_site(self, self->site);
    unsigned sites = self->layout->site_count;
    if (atomic_load(&own->all_arrived) >= sequence)
        return true;
    for (unsigned site = 0; site < sites; site++)
        if (atomic_load(&loop_site_report(self, self->site, site)->arrived) < sequence)
            return false;
    if (sites > 2 && loop_site_raise(&own->all_arrived, sequence))
        loop_site_announce(self, offsetof(struct loop_site, all_arrived), sequence);
    return true;
}

/* False if the time ran out first. */
static bool await_all(const struct team_thread *self, uint64_t sequence, uint64_t patience_ns)
{
    uint64_t deadline_ns = base_clock_ns() + patience_ns;
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = loop_site_read_event(self);
        if (have_all_arrived(self, sequence))
            return true;
        if (!loop_site_pause(self, seen, &spin, deadline_ns))
            return false;
    }
}

/* False if some member has not even reached the loop before, and so is not worth waiting for. Sites that
 * shared its chunks would pass its pool's page back and forth. So only the site that ended that loop goes on
 * at once. The others wait here, where they count as absent too, and join in only if the loop is long. */
static bool has_team_caught_up(const struct team_thread *self, uint64_t patience_ns)
{
    uint64_t missed = loop_of(self)->missed;
    return missed == 0 || await_all(self, missed, loop_steal_site_took_last(self, missed) ? 0 : patience_ns);
}

bool loop_arrival_await(struct team_thread *self)
{
    if (loop_has_left_job(self))
        return true;
    struct loop_pool *pool = loop_pool_of(self, self->number);
    uint64_t patience_ns = loop_steal_patience_ns(self);
    /* If others have begun to run this member's chunks, they have stopped waiting. */
    bool waits = !loop_steal_is_over(self) && has_team_caught_up(self, patience_ns) &&
                 loop_pool_sequence(pool) < self->loop.sequence;
    atomic_store(&pool->arrived, self->loop.sequence);
    if (is_site_complete(self))
        report(self);
    bool arrived = await_all(self, self->loop.sequence, waits ? patience_ns : 0);
    loop_of(self)->missed = arrived ? 0 : self->loop.sequence;
    return arrived || loop_steal_is_over(self);
}
