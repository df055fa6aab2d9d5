/* Adaptive read-ahead: which pages to fetch along with one that faulted. Pure; one thread at a time.
 *
 * A fault continues a streak if its neighbour arrived after the page itself was last taken away. That needs
 * no table of streams, so any number of arrays can be swept at once, in either direction. A page on the
 * border between two nodes' parts of an array has a neighbour that came long ago, and so is fetched alone. */
#ifndef OPENPOP_COHERENCE_READAHEAD_H
#define OPENPOP_COHERENCE_READAHEAD_H

#include "node/coherence/table.h"

#define COHERENCE_LONGEST_STREAK 8

struct coherence_readahead {
    struct coherence_run window; /* holds the page, and lies within the bounds */
    uint8_t streak;
    bool descending;
};

struct coherence_readahead coherence_readahead(struct coherence_table *table, uint64_t page,
                                               enum coherence_right right, struct coherence_run bounds,
                                               uint32_t most);

#endif
