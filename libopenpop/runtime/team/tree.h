/* Arrivals go up a team's tree, and forks and releases come down. For the members of a team of several.
 *
 * Each announcement is a *phase word*: the number of the phase, with flags in its low bits. A word is not
 * replaced before all its waiters have arrived again, and phases only rise, so waiters test for equality. */
#ifndef OPENPOP_TEAM_TREE_H
#define OPENPOP_TEAM_TREE_H

#include "runtime/sync/event.h"
#include "runtime/team/layout.h"

/* The flags of all arrivals are ORed together, and come back down with the release. */
enum team_flags {
    TEAM_REBIND = 1,  /* a member is to move */
    TEAM_CANCEL = 2,  /* the region is cancelled */
    TEAM_RUNNING = 4, /* a member of a cancellable team is not yet at the end of the region */
    TEAM_DISMISS = 8, /* instead of a fork: the workers must leave the team */
};

#define TEAM_FLAG_BITS 8
#define TEAM_COUNT_BITS (32 - TEAM_FLAG_BITS)

static inline uint64_t team_phase_word(uint64_t phase, unsigned flags)
{
    return phase << TEAM_FLAG_BITS | flags;
}

/* Returns true for the last of `count` threads. That one gets the flags of all, and acquires their arrivals.
 */
static inline bool team_arrive(_Atomic uint32_t *arrivals, unsigned count, unsigned *flags)
{
    if (count == 1)
        return true;
    if (BASE_UNLIKELY(*flags))
        atomic_fetch_or_explicit(arrivals, *flags << TEAM_COUNT_BITS, memory_order_relaxed);
    uint32_t now = atomic_fetch_add_explicit(arrivals, 1, memory_order_acq_rel) + 1;
    if ((now & ((1U << TEAM_COUNT_BITS) - 1)) != count)
        return false;
    atomic_store_explicit(arrivals, 0, memory_order_relaxed);
    *flags = now >> TEAM_COUNT_BITS;
    return true;
}

/* `word` and `event` are on the caller's node. */
static inline void team_announce(_Atomic uint64_t *word, uint64_t phase_word, _Atomic uint32_t *event)
{
    atomic_store_explicit(word, phase_word, memory_order_release);
    sync_event_signal(event);
}

/* Waits for the word of `phase` and returns its flags. Acquires team_announce or a posted message. Meanwhile
 * `helper`, unless it is NULL, runs the tasks of others. */
static inline unsigned team_await(_Atomic uint64_t *word, uint64_t phase, _Atomic uint32_t *event,
                                  struct task_worker *helper)
{
    struct sync_spin spin = {0};
    /* A signal follows every offer of tasks, and looking for one takes longer with more nodes. */
    for (uint32_t seen, checked = JOB_EVENT_SLEEPER;; checked = seen) {
        seen = sync_event_read(event);
        uint64_t phase_word = atomic_load_explicit(word, memory_order_acquire);
        if (phase_word >> TEAM_FLAG_BITS == phase)
            return phase_word & ((1U << TEAM_FLAG_BITS) - 1);
        if (BASE_UNLIKELY(seen != checked && helper && task_offered(helper)))
            task_help(helper, event, seen);
        else
            sync_event_pause(event, seen, &spin);
    }
}

static inline unsigned team_await_release(const struct team_thread *self, struct team_group *group)
{
    return team_await(&group->start.phase_word, self->phase, &group->event, self->tasks);
}

/* Returns the flags for the caller's arrival. A cancellation stays set for later arrivals. */
static inline unsigned team_take_flags(struct team_thread *self)
{
    unsigned flags = self->flags;
    self->flags = flags & TEAM_CANCEL;
    return flags;
}

/* Has the pages fetched that the thread will need next, and waits for them. `point` is a barrier's caller,
 * NULL for the start of the region, or the region itself for its end. */
static inline void team_begin_phase(const struct team_thread *self, const void *point)
{
    /* In the child of a fork the descriptor's size is 1, whatever its team's. */
    if (BASE_UNLIKELY(self->team->spans) && self->size > 1 && self->layout->site_count > 1)
        job_current->memory.phase((uintptr_t)self->function << 17 ^ (uintptr_t)point,
                                  2 * (uint32_t)self->phase + (point == (const void *)self->function),
                                  self->size);
}

/* For one thread of each site, in a team of several sites, once all threads of its node have arrived. Waits
 * for the sites below, and then tells the site above. Returns `flags` with those of the sites below. */
unsigned team_site_arrive(const struct team_thread *self, unsigned flags, struct task_worker *helper,
                          bool is_join);

/* For one thread of each site. These begin its node's next phase, after a barrier or at a fork: they tell the
 * sites below, and then the site's own groups. The site above has told the first of those. `body` names the
 * region, and only the first site needs it. */
void team_site_release(const struct team_thread *self, unsigned flags, const void *caller);
void team_site_start(const struct team_layout *layout, unsigned site, const struct team_start *start,
                     team_function *body);

/* A worker's half of the join. The team may be freed as soon as it has arrived. */
void team_join_arrive(struct team_thread *self, struct task_worker *helper);
/* The primary thread's half; returns the workers' flags. */
unsigned team_join_await(const struct team_thread *self, struct task_worker *helper);

#endif
