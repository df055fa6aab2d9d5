/* How arrivals go up a team's tree and starts and releases come down. For team/ alone; `self` is the caller's
 * own descriptor.
 *
 * Everything is told by a stamp: the phase that it belongs to, with flags. A stamp cannot be replaced before
 * all who wait for it have arrived again, and a team's phases only rise, so waiters compare for equality. */
#ifndef OPENPOP_TEAM_SIGNAL_H
#define OPENPOP_TEAM_SIGNAL_H

#include "runtime/sync/event.h"
#include "runtime/team/layout.h"

/* Those of all arrivals are joined, and come back down with the release. */
enum team_flags {
    TEAM_RESEAT = 1,  /* a member wishes to move */
    TEAM_CANCEL = 2,  /* the region is cancelled */
    TEAM_RUNNING = 4, /* a member of a cancellable team is not yet at the end of the region */
    TEAM_DISMISS = 8, /* in place of a start: leave the team */
};

#define TEAM_FLAG_BITS 8
#define TEAM_COUNT_BITS (32 - TEAM_FLAG_BITS)

static inline uint64_t team_stamp(uint64_t phase, unsigned flags)
{
    return phase << TEAM_FLAG_BITS | flags;
}

/* True for the last of `quorum` to arrive, who gets the flags of all, and acquires what all did before. */
static inline bool team_arrive(_Atomic uint32_t *arrivals, unsigned quorum, unsigned *flags)
{
    if (quorum == 1)
        return true;
    if (BASE_UNLIKELY(*flags))
        atomic_fetch_or_explicit(arrivals, *flags << TEAM_COUNT_BITS, memory_order_relaxed);
    uint32_t now = atomic_fetch_add_explicit(arrivals, 1, memory_order_acq_rel) + 1;
    if ((now & ((1U << TEAM_COUNT_BITS) - 1)) != quorum)
        return false;
    atomic_store_explicit(arrivals, 0, memory_order_relaxed);
    *flags = now >> TEAM_COUNT_BITS;
    return true;
}

/* `word` and `event` are on the caller's node. */
static inline void team_tell(_Atomic uint64_t *word, uint64_t stamp, _Atomic uint32_t *event)
{
    atomic_store_explicit(word, stamp, memory_order_release);
    sync_event_signal(event);
}

/* Waits for the stamp of `phase` and returns its flags; acquires team_tell or a post. Meanwhile `helper`,
 * unless NULL, runs the tasks of others. */
static inline unsigned team_await(_Atomic uint64_t *word, uint64_t phase, _Atomic uint32_t *event,
                                  struct task_worker *helper)
{
    struct sync_spin spin = {0};
    for (;;) {
        uint32_t seen = sync_event_read(event);
        uint64_t stamp = atomic_load_explicit(word, memory_order_acquire);
        if (stamp >> TEAM_FLAG_BITS == phase)
            return stamp & ((1U << TEAM_FLAG_BITS) - 1);
        if (BASE_UNLIKELY(helper && task_offered(helper)))
            task_help(helper, event, seen);
        else
            sync_event_pause(event, seen, &spin);
    }
}

static inline unsigned team_await_release(const struct team_thread *self, struct team_group *group)
{
    return team_await(&group->start.stamp, self->phase, &group->event, self->tasks);
}

/* The flags that the caller's arrival carries. A cancellation stays for later ones. */
static inline unsigned team_take_flags(struct team_thread *self)
{
    unsigned flags = self->flags;
    self->flags = flags & TEAM_CANCEL;
    return flags;
}

/* For one thread of each site, in a team of several: what follows `point` in the region begins. The point is
 * a barrier's caller, NULL for the region's start, or the region itself for its end. */
static inline void team_begin_phase(team_function *region, const void *point)
{
    job_current->memory.phase((uintptr_t)region << 17 ^ (uintptr_t)point);
}

/* The leader of another site tells the first that all of it have arrived. */
void team_report_site(const struct team_thread *self, unsigned flags);
/* In the first site: waits for those reports, and returns their flags. */
unsigned team_await_sites(const struct team_thread *self, struct task_worker *helper);

/* The primary thread starts every group; the relaying thread of another site starts the rest of that site. */
void team_publish(const struct team_layout *layout, const struct team_start *start);
void team_relay(const struct team_thread *self);

/* A worker's half of a join. The team may be gone as soon as it has arrived. */
void team_join_arrive(struct team_thread *self);
/* The primary thread's half; returns the workers' flags. */
unsigned team_join_await(const struct team_thread *self, struct task_worker *helper);

/* A full barrier in a team of several, with `flags` added to the caller's own. Returns the flags of all. */
unsigned team_meet(struct team_thread *self, unsigned flags, const void *caller);

#endif
