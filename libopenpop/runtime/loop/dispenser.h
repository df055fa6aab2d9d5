/* The hierarchical dispenser, for loops in which the plain counter would be a bottleneck. Chunks go in
 * batches from a supplier to pools (loop/pool.h), and one at a time from a pool to a thread. When the
 * supplier has run out, members steal from one another's pools (loop/steal.h).
 *
 * A dynamic loop's supplier is the team's counter. The threads of a domain share one pool, or each has its
 * own if the team has only one domain. A node other than the origin fetches batches for all its domains at
 * once, into one more pool. HetProbe brings its own supplier.
 *
 * A member never starts a chunk while its pool holds a lower one. So the lowest unfinished chunk always has a
 * thread, and a chunk may wait for any earlier one. For waits on later chunks, see loop/trial.h.
 *
 * For a team of several. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_DISPENSER_H
#define OPENPOP_LOOP_DISPENSER_H

#include "runtime/loop/pool.h"

/* Whether the member's dynamic loop has enough chunks to gain from the dispenser. All members agree. */
bool loop_dispenser_pays(const struct team_thread *self);

/* Every member calls this alike for a dynamic loop that has its record. */
void loop_dispenser_begin(struct team_thread *self);

/* A chunk from the member's pool. False if the slow path must decide. */
static inline bool loop_dispenser_take(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    uint64_t index;
    if (!loop_pool_serve_if(self, loop->dispenser.pool, loop->dispenser.spared, LOOP_NO_CHUNK, &index))
        return false;
    loop->iterations += loop->chunk;
    range->begin = index * loop->chunk;
    range->end = range->begin + loop->chunk;
    return true;
}

/* The slow path of a dynamic loop. Returns a chunk index, or LOOP_NO_CHUNK when all chunks have started. */
uint64_t loop_dispenser_draw(struct team_thread *self);

#endif
