#include "runtime/loop/doacross.h"

#include <string.h>

#include "common/base/sanitizer.h"
#include "runtime/sync/event.h"

/* Up to this many lanes get a cache line each. */
#define MAX_SPACED_LANES 16384
#define SPACING (ARCH_CACHE_LINE / 2 / sizeof(uint64_t))

/* A lane is a set of outer iterations that one thread runs in rising order. Its progress is 1 + the rank, in
 * the whole nest, of its last posted iteration. */
struct loop_doacross {
    unsigned depth;
    unsigned spacing;
    _Atomic uint64_t *progress;
    uint64_t counts[];
};

struct plan {
    unsigned depth;
    unsigned spacing;
    const uint64_t *counts;
};

static uint64_t lane_count(const struct team_thread *self)
{
    const struct loop *loop = loop_of(self);
    if (loop->method == LOOP_BLOCK || loop->method == LOOP_WEIGHTED || loop->method == LOOP_CYCLIC)
        return self->size;
    return loop->guided ? loop->count : loop_dynamic_chunks(loop->count, loop->chunk);
}

static unsigned weighted_owner(const struct team_thread *self, uint64_t outer)
{
    unsigned low = 0;
    for (unsigned high = self->size - 1; low < high;) {
        unsigned middle = (low + high) / 2;
        if (outer < loop_weighted_block(self, loop_of(self)->count, middle).end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint64_t lane_of(const struct team_thread *self, uint64_t outer)
{
    const struct loop *loop = loop_of(self);
    if (loop->method == LOOP_CYCLIC)
        return outer / loop->chunk % self->size;
    if (loop->method == LOOP_WEIGHTED)
        return weighted_owner(self, outer);
    if (loop->method != LOOP_BLOCK)
        return loop->guided ? outer : outer / loop->chunk;
    /* The inverse of loop_static_block. */
    uint64_t size = loop->count / self->size;
    uint64_t odd = loop->count % self->size;
    return outer < odd * (size + 1) ? outer / (size + 1) : (outer - odd) / size;
}

/* Ends with a gap, so that the first lane's writes leave the counts in their readers' caches. */
static size_t header_size(unsigned depth)
{
    return sizeof(struct loop_doacross) + depth * sizeof(uint64_t) + ARCH_CACHE_LINE;
}

static void prepare(void *memory, const void *argument)
{
    const struct plan *plan = argument;
    struct loop_doacross *doacross = memory;
    doacross->depth = plan->depth;
    doacross->spacing = plan->spacing;
    doacross->progress = (_Atomic uint64_t *)((char *)memory + header_size(plan->depth));
    memcpy(doacross->counts, plan->counts, plan->depth * sizeof(uint64_t));
}

void loop_doacross_begin(struct team_thread *self, unsigned depth, const uint64_t counts[],
                         const struct loop_schedule *schedule)
{
    loop_begin(self, counts[0], schedule);
    if (self->size == 1 || counts[0] == 0)
        return;
    uint64_t lanes = lane_count(self);
    struct plan plan = {depth, lanes <= MAX_SPACED_LANES ? SPACING : 1, counts};
    size_t size;
    if (__builtin_mul_overflow(lanes, plan.spacing * sizeof(uint64_t), &size) ||
        __builtin_add_overflow(size, header_size(depth), &size))
        size = SIZE_MAX;
    loop_of(self)->doacross = team_slot_memory(loop_slot(self), TEAM_SLOT_DOACROSS, size, prepare, &plan);
}

unsigned loop_doacross_depth(const struct team_thread *self)
{
    return loop_of(self)->doacross ? loop_of(self)->doacross->depth : 0;
}

/* 1 + the iteration's rank, or 0 if it is outside the nest. A nest too large to count in 64 bits never ends,
 * so it is enough that the rank does not wrap. */
static uint64_t milestone(const struct loop_doacross *doacross, const uint64_t iteration[])
{
    uint64_t rank = 0;
    for (unsigned i = 0; i < doacross->depth; i++) {
        if (iteration[i] >= doacross->counts[i])
            return 0;
        if (__builtin_mul_overflow(rank, doacross->counts[i], &rank) ||
            __builtin_add_overflow(rank, iteration[i], &rank))
            rank = UINT64_MAX;
    }
    return rank + (rank != UINT64_MAX);
}

static _Atomic uint64_t *progress_of(const struct team_thread *self, uint64_t outer)
{
    return &loop_of(self)->doacross->progress[lane_of(self, outer) * loop_of(self)->doacross->spacing];
}

void loop_doacross_post(struct team_thread *self, const uint64_t iteration[])
{
    uint64_t reached = loop_of(self)->doacross ? milestone(loop_of(self)->doacross, iteration) : 0;
    if (reached == 0)
        return;
    base_sanitizer_release(progress_of(self, iteration[0]));
    sync_progress_set(progress_of(self, iteration[0]), reached, &loop_of(self)->slot->event);
}

void loop_doacross_wait(struct team_thread *self, const uint64_t iteration[])
{
    uint64_t needed = loop_of(self)->doacross ? milestone(loop_of(self)->doacross, iteration) : 0;
    if (needed == 0)
        return;
    sync_progress_wait(progress_of(self, iteration[0]), needed, &loop_of(self)->slot->event);
    base_sanitizer_acquire(progress_of(self, iteration[0]));
}
