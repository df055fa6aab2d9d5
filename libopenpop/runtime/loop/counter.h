/* The plain counter, which hands out a loop's chunk indices in order. It lies in the loop's slot, or, if the
 * team spans nodes, on the origin. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_COUNTER_H
#define OPENPOP_LOOP_COUNTER_H

#include "runtime/loop/site.h"

/* Every member calls this once in a loop that uses the counter. */
static inline void loop_counter_begin(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    self->loop.sequence++;
    loop->guide = (struct loop_guided_cursor){0};
    loop->counts_at_origin = loop_spans_nodes(self);
    if (!loop->counts_at_origin)
        loop_slot(self);
}

/* Takes `count` indices and returns the first. When none is left, that is past the last. The origin counts
 * for one loop at a time, so draw until then before the next loop, unless a barrier comes first.
 *
 * A thief that has seen the counter run out acquires the locking of every pool that was refilled before. */
static inline uint64_t loop_counter_draw(struct team_thread *self, uint64_t count)
{
    const struct loop *loop = loop_of(self);
    if (!loop->counts_at_origin)
        return atomic_fetch_add_explicit(&loop_shared(loop)->counter, count, memory_order_acq_rel);
    if (!job_current) /* see loop_has_left_job */
        return LOOP_NO_CHUNK;
    return job_current->messages.claim(&self->layout->sites[0].shared->chunk_counter, self->loop.sequence,
                                       count);
}

#endif
