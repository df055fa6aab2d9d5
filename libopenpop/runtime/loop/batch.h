/* How many chunks a pool takes from the team's counter at a time. Large batches save visits to the counter,
 * and small ones keep the load even. Every result is at least 1. Pure; any thread. */
#ifndef OPENPOP_LOOP_BATCH_H
#define OPENPOP_LOOP_BATCH_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/compiler.h"
#include "runtime/loop/range.h"

/* The most chunks in a batch for each thread that takes from the pool. */
#define LOOP_BATCH_MOST_EACH 1024
/* A batch is at most this fraction of the pool's fair share of what is left. The margin grows with the
 * cost of stealing: within a domain, between domains, and between nodes. */
#define LOOP_BATCH_FRACTION 2
#define LOOP_BATCH_FRACTION_SHARED 4
#define LOOP_BATCH_FRACTION_ACROSS_NODES 8
/* For one thread on one node, a smaller limit saves less stealing than the extra visits cost. */
#define LOOP_BATCH_LEAST_LIMIT 32

/* The largest batch for a pool that serves `takers` of a team's `threads`, when at most `left` chunks remain.
 */
static inline uint64_t loop_batch_limit(uint64_t left, unsigned takers, unsigned threads, bool spans_nodes)
{
    uint64_t share = left / threads;
    unsigned fraction = takers > 1 ? LOOP_BATCH_FRACTION_SHARED : LOOP_BATCH_FRACTION;
    /* Rounding up saves about a quarter of the round trips, most of which come near the end. */
    uint64_t each = spans_nodes ? loop_divide_up(share, LOOP_BATCH_FRACTION_ACROSS_NODES) : share / fraction;
    uint64_t limit = BASE_MIN(BASE_MAX(each, 1), LOOP_BATCH_MOST_EACH) * takers;
    if (spans_nodes)
        return share > 0 ? limit : 1;
    return takers > 1 ? limit : BASE_MAX(limit, LOOP_BATCH_LEAST_LIMIT);
}

/* The batch for a pool on another node than the counter's, of which `paced` chunks would outweigh the visit.
 * It exceeds the limit only to get there, and so holds little time's work that others cannot take. */
static inline uint64_t loop_batch_remote(uint64_t left, unsigned takers, unsigned threads, uint64_t paced)
{
    uint64_t most =
        BASE_MIN(loop_divide_up(left / threads, LOOP_BATCH_FRACTION), LOOP_BATCH_MOST_EACH) * takers;
    return BASE_MAX(loop_batch_limit(left, takers, threads, true), BASE_MIN(paced, most));
}

/* The size that would last `wanted_ns`, given that `size` chunks lasted `ns`. It shrinks at once but at most
 * doubles, because a few quick chunks say little about the next. */
static inline uint64_t loop_batch_resize(uint64_t size, uint64_t ns, uint64_t wanted_ns)
{
    return BASE_MIN(BASE_MAX(size * wanted_ns / (ns + 1), 1), 2 * size);
}

#endif
