#include "work/single.h"

/* A single counts as a loop with one ticket, which the origin hands out. */
static bool claim(const struct team_thread *self)
{
    return base_span->claim(&self->layout->sites[0].shared->tickets, self->loop.sequence, 1) == 0;
}

/* One thread of each node asks. The others wait for its answer, since a claim for a later construct must not
 * overtake it. */
bool work_single_across_nodes(struct team_thread *self)
{
    uint64_t sequence = ++self->loop.sequence;
    /* A thread that was summoned would be carried back to its site. */
    if (base_span->node() != self->layout->sites[self->site].node)
        return claim(self);
    struct team_site_share *site = work_site(self, self->site);
    if (atomic_load(&site->claimed_single) >= sequence)
        return false;
    bool won = false;
    sync_lock_acquire(&site->asking);
    if (atomic_load(&site->claimed_single) < sequence) {
        won = claim(self);
        atomic_store(&site->claimed_single, sequence);
    }
    sync_lock_release(&site->asking);
    return won;
}
