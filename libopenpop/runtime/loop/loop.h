/* Work-sharing loops, on the iterations 0 to count - 1. Every member of the team begins the loop alike, then
 * takes chunks until there are none. Nothing ends a loop: follow it with a barrier or do not. `self` is the
 * caller's own descriptor.
 *
 * A loop may renumber its iterations as it goes, so a front converts each chunk with the loop's `first`,
 * `stride` and `count` as they are after the call that gave it. */
#ifndef OPENPOP_LOOP_LOOP_H
#define OPENPOP_LOOP_LOOP_H

#include "runtime/loop/dispenser.h"
#include "runtime/loop/ordered.h"

enum loop_order {
    LOOP_ANY_ORDER,
    LOOP_MONOTONIC, /* each thread's chunks rise */
    LOOP_ORDERED,   /* has ordered regions */
    LOOP_DOACROSS,
};

/* A kind of schedule, besides those of enum settings_schedule_kind: use run-sched-var. */
#define LOOP_RUNTIME 0

struct loop_schedule {
    unsigned kind;
    enum loop_order order;
    uint64_t chunk;  /* 0 if none was given */
    const void *key; /* names the loop in the program */
    /* Static blocks may follow the team's weights. Not for GCC, whose inlined blocks they must match. */
    bool weighted;
};

/* Whether static blocks follow the team's weights. In a loop with one iteration a thread, each expects
 * one. */
static inline bool loop_is_weighted(const struct team_thread *self, uint64_t count)
{
    return BASE_UNLIKELY(self->team->weights) && self->size > 1 && count > self->size;
}

/* The static block of member `number` in such a loop. May be empty. */
static inline struct loop_range loop_weighted_block(const struct team_thread *self, uint64_t count,
                                                    unsigned number)
{
    const uint64_t *sums = self->team->weights;
    return loop_weighted_part((struct loop_range){0, count}, sums[number], sums[number + 1] - sums[number],
                              sums[self->size]);
}

void loop_begin(struct team_thread *self, uint64_t count, const struct loop_schedule *schedule);

/* The two halves of loop_next, for a front that keeps the second out of its quick path. The first makes
 * no call, and is false if the second must decide. */
static inline bool loop_next_quickly(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    if (loop->method != LOOP_COUNTED)
        return loop->method == LOOP_DISPENSED && loop_dispenser_take(self, range);
    uint64_t index = atomic_fetch_add_explicit(&loop_shared(loop)->counter, 1, memory_order_relaxed);
    return loop_dynamic_chunk(loop->count, loop->chunk, index, range);
}

bool loop_next_slowly(struct team_thread *self, struct loop_range *range);

/* The caller's next chunk, never empty. After false, do not ask again. */
static inline bool loop_next(struct team_thread *self, struct loop_range *range)
{
    return loop_next_quickly(self, range) || loop_next_slowly(self, range);
}

/* A static loop whose chunks the compiled code works out itself, but which needs a slot. */
static inline void loop_begin_inlined(struct team_thread *self)
{
    loop_begin(self, 0, &(struct loop_schedule){.kind = SETTINGS_STATIC});
}

/* Zeroed memory that the members share until they leave the current loop, for scans and the like. */
static inline void *loop_scratch(struct team_thread *self, size_t size)
{
    return team_slot_memory(loop_slot(self), TEAM_SLOT_SCRATCH, size, NULL, NULL);
}

/* Sections are a loop that hands out one iteration at a time. */
void loop_sections_begin(struct team_thread *self, uint64_t count);

/* Cancels the loop or sections that the next barrier ends. */
static inline void loop_cancel(struct team_thread *self)
{
    atomic_store_explicit(&self->team->cancelled_share, self->phase, memory_order_relaxed);
}

static inline bool loop_is_cancelled(const struct team_thread *self)
{
    return atomic_load_explicit(&self->team->cancelled_share, memory_order_relaxed) == self->phase;
}

#endif
