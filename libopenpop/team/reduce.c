#include "sync/event.h"
#include "team/barrier.h"
#include "team/layout.h"

/* On the stack of a thread that waits for its leader. */
struct team_offer {
    struct team_offer *next;
    void *data;
};

static void follow(struct team_meeting *meeting, uint32_t round, void *data)
{
    struct team_offer offer = {atomic_load_explicit(&meeting->offers, memory_order_relaxed), data};
    while (!atomic_compare_exchange_weak(&meeting->offers, &offer.next, &offer))
        continue;
    sync_event_signal(&meeting->offered);

    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&meeting->ended);
        if (seen != round)
            return;
        sync_event_pause(&meeting->ended, seen, &spin);
    }
}

/* Combines while the others are still on their way. None leaves before the last has come, so two reductions
 * never mix. */
static void lead(struct team_meeting *meeting, unsigned followers, void *data, team_combiner *combine)
{
    struct sync_spin spin = {0};
    while (followers > 0) {
        uint32_t seen = sync_event_read(&meeting->offered);
        if (!atomic_load_explicit(&meeting->offers, memory_order_relaxed)) {
            sync_event_pause(&meeting->offered, seen, &spin);
            continue;
        }
        /* Acquires the pushes in follow. */
        for (struct team_offer *offer = atomic_exchange(&meeting->offers, NULL); offer; offer = offer->next) {
            combine(data, offer->data);
            followers--;
        }
    }
    atomic_store_explicit(&meeting->arrivals, 0, memory_order_relaxed);
    sync_event_signal(&meeting->ended);
}

static bool meet(struct team_meeting *meeting, unsigned size, void *data, team_combiner *combine)
{
    if (size == 1)
        return true;
    uint32_t round = sync_event_read(&meeting->ended);
    bool first = atomic_fetch_add_explicit(&meeting->arrivals, 1, memory_order_relaxed) == 0;
    if (first)
        lead(meeting, size - 1, data, combine);
    else
        follow(meeting, round, data);
    return first;
}

bool team_reduce(struct team_thread *self, void *data, team_combiner *combine)
{
    if (self->size == 1)
        return true;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    return meet(&self->group->meeting, self->quorum, data, combine) &&
           meet(&site->shared->meeting, site->group_count, data, combine) &&
           meet(self->layout->summit, self->layout->site_count, data, combine);
}
