#include "runtime/team/reduce.h"

#include "common/base/clock.h"
#include "common/base/sanitizer.h"
#include "runtime/events/events.h"
#include "runtime/sync/event.h"
#include "runtime/team/layout.h"

/* How long the combining thread waits for the rest if no barrier follows. A thread that comes later than
 * this finds little contention at the original. */
#define MAX_WAIT_NS 20000

/* Ends the list of partial results while a thread is combining. */
#define END_OF_LIST ((struct team_partial *)1)

enum answer {
    NONE_YET,
    COMBINED,
    REFUSED, /* the combining thread is in another reduction */
};

/* A partial result, on its thread's stack. */
struct team_partial {
    struct team_partial *next;
    void *data;
    uint64_t sequence;
    unsigned members; /* how many threads have their data in it */
    _Atomic unsigned answer;

    team_combiner *combine;
    const struct task_worker *worker;
    bool precedes_barrier;
};

static void combine_list(struct team_partial *own, struct team_partial *list)
{
    while (list != END_OF_LIST) {
        struct team_partial *partial = list;
        list = partial->next;
        bool matches = partial->sequence == own->sequence;
        if (matches) {
            base_sanitizer_acquire(partial);
            own->combine(own->data, partial->data);
            base_sanitizer_release(partial);
            own->members += partial->members;
        }
        atomic_store_explicit(&partial->answer, matches ? COMBINED : REFUSED, memory_order_release);
    }
}

static bool is_worth_waiting(const struct team_partial *own, uint64_t began_ns)
{
    return own->precedes_barrier ? !task_offered(own->worker) : base_clock_ns() - began_ns < MAX_WAIT_NS;
}

/* Combines while the others are still on their way. The exchanges acquire the pushes in combine_level. */
static void combine_arrivals(struct team_reduction *reduction, uint32_t round, struct team_partial *own)
{
    struct sync_spin spin = {0};
    for (uint64_t began_ns = base_clock_ns(); atomic_load(&reduction->rounds) == round;) {
        if (atomic_load_explicit(&reduction->partials, memory_order_relaxed) != END_OF_LIST)
            combine_list(own, atomic_exchange(&reduction->partials, END_OF_LIST));
        else if (!is_worth_waiting(own, began_ns) || !sync_spin_step(&spin))
            break;
    }
    combine_list(own, atomic_exchange(&reduction->partials, NULL));
    sync_event_signal(&reduction->ended);
}

static enum answer await_answer(struct team_reduction *reduction, struct team_partial *own)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(&reduction->ended);
        enum answer answer = atomic_load_explicit(&own->answer, memory_order_acquire); /* combine_list */
        if (answer != NONE_YET) {
            base_sanitizer_acquire(own);
            return answer;
        }
        sync_event_pause(&reduction->ended, seen, &spin);
    }
}

/* Members may be several reductions apart, so the count only tells when further waiting is useless. It is
 * back at zero once all of them have passed. */
static void count_arrivals(struct team_reduction *reduction, unsigned members, unsigned size)
{
    if (atomic_fetch_add(&reduction->arrivals, members) % size + members < size)
        return;
    atomic_fetch_sub(&reduction->arrivals, size);
    atomic_fetch_add(&reduction->rounds, 1);
}

/* Combines at one level of the tree. Returns false if the caller's data went into another thread's. */
static bool combine_level(struct team_reduction *reduction, unsigned size, struct team_partial *own)
{
    unsigned members = own->members;
    if (members == size)
        return true;
    base_sanitizer_release(own);
    uint32_t round = atomic_load(&reduction->rounds);
    atomic_store_explicit(&own->answer, NONE_YET, memory_order_relaxed);
    struct team_partial *first = atomic_load_explicit(&reduction->partials, memory_order_relaxed);
    do
        own->next = first;
    while (!atomic_compare_exchange_weak(&reduction->partials, &first, first ? own : END_OF_LIST));
    count_arrivals(reduction, members, size);
    if (first)
        return await_answer(reduction, own) == REFUSED;
    combine_arrivals(reduction, round, own);
    return true;
}

bool team_reduce(struct team_thread *self, void *data, team_combiner *combine, bool precedes_barrier)
{
    if (self->size == 1)
        return true;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    struct team_partial own = {.data = data,
                               .sequence = ++self->loop.sequence,
                               .members = 1,
                               .combine = combine,
                               .worker = self->tasks,
                               .precedes_barrier = precedes_barrier};
    events_emit(EVENTS_BARRIER_BEGIN, self, NULL, NULL);
    bool keeps = combine_level(&self->group->reduction, self->group_size, &own) &&
                 (site->group_count == 1 || combine_level(&site->shared->reduction, site->size, &own));
    events_emit(EVENTS_BARRIER_END, self, NULL, NULL);
    return keeps;
}
