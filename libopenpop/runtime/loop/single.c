/* Across nodes, a single is a loop of one chunk, which the origin hands out. The winner tells the other
 * nodes. They wait a while for that before they ask, because the block's data and system calls are on the
 * origin, and because programs count on a `single nowait` being quick. */
#include "runtime/loop/single.h"

#define GRACE_FETCHES 64
#define LEAST_GRACE_NS 10000000
#define MOST_GRACE_NS 100000000

static bool claim(const struct team_thread *self)
{
    if (job_current->messages.claim(&self->layout->sites[0].shared->chunk_counter, self->loop.sequence, 1) !=
        0)
        return false;
    loop_site_announce(self, offsetof(struct loop_site, claimed_single), self->loop.sequence);
    return true;
}

static bool is_claimed(const struct team_thread *self)
{
    return atomic_load(&loop_site(self, self->site)->claimed_single) >= self->loop.sequence;
}

static void await_winner(const struct team_thread *self)
{
    uint64_t grace_ns = BASE_MAX(GRACE_FETCHES * job_current->fault_cost_ns, LEAST_GRACE_NS);
    uint64_t deadline_ns = base_clock_ns() + BASE_MIN(grace_ns, MOST_GRACE_NS);
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = loop_site_read_event(self);
        if (is_claimed(self) || !loop_site_pause(self, seen, &spin, deadline_ns))
            return;
    }
}

/* One thread of a node asks. The others wait for its answer, since a claim for a later construct must not
 * overtake it. */
bool loop_single_across_nodes(struct team_thread *self)
{
    uint64_t sequence = ++self->loop.sequence;
    /* A thread that was forced to another node asks by itself, since touching its site would move it back. */
    if (job_current->migration.node() != self->layout->sites[self->site].node)
        return claim(self);
    if (is_claimed(self))
        return false;
    struct loop_site *site = loop_site(self, self->site);
    /* There is no wait if the origin's threads have already missed a single in this phase. */
    if (self->site != 0 && atomic_load(&site->single_won_phase) != self->phase)
        await_winner(self);
    bool won = false;
    sync_lock_acquire(&site->single_lock);
    if (!is_claimed(self)) {
        won = claim(self);
        loop_site_raise(&site->claimed_single, sequence);
    }
    if (won)
        atomic_store(&site->single_won_phase, self->phase);
    sync_lock_release(&site->single_lock);
    return won;
}
