#include "sync/event.h"
#include "team/barrier.h"
#include "team/layout.h"
#include "team/trace.h"

/* On the stack of a thread that waits for its leader. */
struct team_offer {
    struct team_offer *next;
    void *data;
};

/* The member that is still to come may be making tasks. Its first one signals only the events of barriers and
 * of those that sleep in task_help, so that is where this sleeps. */
static void pause_or_help(struct task_worker *worker, _Atomic uint32_t *event, uint32_t seen,
                          struct sync_spin *spin)
{
    if (task_offered(worker) || !sync_spin_step(spin))
        task_help(worker, event, seen);
}

static void follow(struct task_worker *worker, struct team_meeting *meeting, uint32_t round, void *data)
{
    struct team_offer offer = {atomic_load_explicit(&meeting->offers, memory_order_relaxed), data};
    while (!atomic_compare_exchange_weak(&meeting->offers, &offer.next, &offer))
        continue;
    sync_event_signal(&meeting->offered);

    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&meeting->ended);
        if (atomic_load_explicit(&meeting->rounds, memory_order_acquire) != round) /* lead */
            return;
        pause_or_help(worker, &meeting->ended, seen, &spin);
    }
}

/* Combines while the others are still on their way. None leaves before the last has come, so two reductions
 * never mix. */
static void lead(struct task_worker *worker, struct team_meeting *meeting, unsigned followers, void *data,
                 team_combiner *combine)
{
    struct sync_spin spin = {0};
    while (followers > 0) {
        uint32_t seen = sync_event_read(&meeting->offered);
        if (!atomic_load_explicit(&meeting->offers, memory_order_relaxed)) {
            pause_or_help(worker, &meeting->offered, seen, &spin);
            continue;
        }
        /* Acquires the pushes in follow. */
        for (struct team_offer *offer = atomic_exchange(&meeting->offers, NULL); offer; offer = offer->next) {
            combine(data, offer->data);
            followers--;
        }
    }
    atomic_store_explicit(&meeting->arrivals, 0, memory_order_relaxed);
    atomic_fetch_add_explicit(&meeting->rounds, 1, memory_order_release);
    sync_event_signal(&meeting->ended);
}

static bool meet(struct task_worker *worker, struct team_meeting *meeting, unsigned size, void *data,
                 team_combiner *combine)
{
    if (size == 1)
        return true;
    uint32_t round = atomic_load_explicit(&meeting->rounds, memory_order_relaxed);
    bool first = atomic_fetch_add_explicit(&meeting->arrivals, 1, memory_order_relaxed) == 0;
    if (first)
        lead(worker, meeting, size - 1, data, combine);
    else
        follow(worker, meeting, round, data);
    return first;
}

static void send_to(const struct team_thread *self, unsigned site, void *data)
{
    struct team_summit *summit = &self->layout->sites[site].shared->summit;
    uint64_t address = (uintptr_t)data;
    base_span->post((void *)&summit->mail[self->site], &address, sizeof address, &summit->event);
}

static void *receive_from(const struct team_thread *self, unsigned site)
{
    struct team_summit *summit = &self->layout->sites[self->site].shared->summit;
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&summit->event);
        uint64_t address =
            atomic_exchange_explicit(&summit->mail[site], 0, memory_order_acquire); /* send_to */
        if (address)
            return (void *)(uintptr_t)address;
        pause_or_help(self->tasks, &summit->event, seen, &spin);
    }
}

/* The first site always leads, so the total arises on the node that has the original variable. */
static bool meet_other_sites(const struct team_thread *self, void *data, team_combiner *combine)
{
    if (self->site != 0) {
        send_to(self, 0, data);
        receive_from(self, 0);
        return false;
    }
    for (unsigned site = 1; site < self->layout->site_count; site++) {
        void *offered = receive_from(self, site);
        combine(data, offered);
        send_to(self, site, offered);
    }
    return true;
}

bool team_reduce(struct team_thread *self, void *data, team_combiner *combine)
{
    if (self->size == 1)
        return true;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    team_trace(self, TRACE_ARRIVE, NULL);
    bool leads = meet(self->tasks, &self->group->meeting, self->quorum, data, combine) &&
                 meet(self->tasks, &site->shared->meeting, site->group_count, data, combine) &&
                 meet_other_sites(self, data, combine);
    team_trace(self, TRACE_PASS, NULL);
    return leads;
}
