#include "common/base/clock.h"
#include "common/base/sanitizer.h"
#include "runtime/events/events.h"
#include "runtime/sync/event.h"
#include "runtime/team/barrier.h"
#include "runtime/team/layout.h"

/* How long a leader waits for the rest if no barrier follows. One that comes later meets no crowd at the
 * original. */
#define PATIENCE_NS 20000

/* Ends the list of offers while the meeting has a leader. */
#define NO_OFFERS ((struct team_offer *)1)

enum answer {
    NONE_YET,
    COMBINED,
    REFUSED, /* the leader is in another reduction */
};

/* On the stack of its thread. */
struct team_offer {
    struct team_offer *next;
    void *data;
    uint64_t sequence;
    unsigned members; /* whose data it holds */
    _Atomic unsigned answer;

    team_combiner *combine;
    const struct task_worker *worker;
    bool precedes_barrier;
};

static void serve(struct team_offer *own, struct team_offer *list)
{
    while (list != NO_OFFERS) {
        struct team_offer *offer = list;
        list = offer->next;
        bool matches = offer->sequence == own->sequence;
        if (matches) {
            base_sanitizer_acquire(offer);
            own->combine(own->data, offer->data);
            base_sanitizer_release(offer);
            own->members += offer->members;
        }
        atomic_store_explicit(&offer->answer, matches ? COMBINED : REFUSED, memory_order_release);
    }
}

static bool is_worth_waiting(const struct team_offer *own, uint64_t began_ns)
{
    return own->precedes_barrier ? !task_offered(own->worker) : base_clock_ns() - began_ns < PATIENCE_NS;
}

/* Combines while the others are still on their way. The exchanges acquire the pushes in meet. */
static void lead(struct team_meeting *meeting, uint32_t round, struct team_offer *own)
{
    struct sync_spin spin = {0};
    for (uint64_t began_ns = base_clock_ns(); atomic_load(&meeting->rounds) == round;) {
        if (atomic_load_explicit(&meeting->offers, memory_order_relaxed) != NO_OFFERS)
            serve(own, atomic_exchange(&meeting->offers, NO_OFFERS));
        else if (!is_worth_waiting(own, began_ns) || !sync_spin_step(&spin))
            break;
    }
    serve(own, atomic_exchange(&meeting->offers, NULL));
    sync_event_signal(&meeting->ended);
}

static enum answer follow(struct team_meeting *meeting, struct team_offer *own)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&meeting->ended);
        enum answer answer = atomic_load_explicit(&own->answer, memory_order_acquire); /* serve */
        if (answer != NONE_YET) {
            base_sanitizer_acquire(own);
            return answer;
        }
        sync_event_pause(&meeting->ended, seen, &spin);
    }
}

/* Members may be several reductions apart, so the count only says when waiting is useless. It is back at zero
 * when all are through. */
static void count_arrivals(struct team_meeting *meeting, unsigned members, unsigned size)
{
    if (atomic_fetch_add(&meeting->arrivals, members) % size + members < size)
        return;
    atomic_fetch_sub(&meeting->arrivals, size);
    atomic_fetch_add(&meeting->rounds, 1);
}

/* False if the offer went into another's data. */
static bool meet(struct team_meeting *meeting, unsigned size, struct team_offer *own)
{
    unsigned members = own->members;
    if (members == size)
        return true;
    base_sanitizer_release(own);
    uint32_t round = atomic_load(&meeting->rounds);
    atomic_store_explicit(&own->answer, NONE_YET, memory_order_relaxed);
    struct team_offer *first = atomic_load_explicit(&meeting->offers, memory_order_relaxed);
    do
        own->next = first;
    while (!atomic_compare_exchange_weak(&meeting->offers, &first, first ? own : NO_OFFERS));
    count_arrivals(meeting, members, size);
    if (first)
        return follow(meeting, own) == REFUSED;
    lead(meeting, round, own);
    return true;
}

bool team_reduce(struct team_thread *self, void *data, team_combiner *combine, bool precedes_barrier)
{
    if (self->size == 1)
        return true;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    struct team_offer own = {.data = data,
                             .sequence = ++self->loop.sequence,
                             .members = 1,
                             .combine = combine,
                             .worker = self->tasks,
                             .precedes_barrier = precedes_barrier};
    events_emit(EVENTS_BARRIER_BEGIN, self, NULL, NULL);
    bool keeps = meet(&self->group->meeting, self->quorum, &own) &&
                 (site->group_count == 1 || meet(&site->shared->meeting, site->size, &own));
    events_emit(EVENTS_BARRIER_END, self, NULL, NULL);
    return keeps;
}
