/* Adaptive read-ahead: which pages to fetch along with one that faulted. Pure; one thread at a time.
 *
 * A fault continues a streak if its neighbour arrived after the page itself was last taken away. That needs
 * no table of streams, so any number of arrays can be swept at once, in either direction. A page on the
 * border between two nodes' shares has a neighbour that came long ago, and so travels alone. */
#ifndef OPENPOP_DSM_AHEAD_H
#define OPENPOP_DSM_AHEAD_H

#include "dsm/protocol.h"

#define DSM_LONGEST_STREAK 8

struct dsm_ahead {
    struct dsm_run window; /* holds the page, and lies within the bounds */
    uint8_t streak;
    bool falling;
};

struct dsm_ahead dsm_ahead(struct dsm_table *table, uint64_t page, enum dsm_right right,
                           struct dsm_run bounds, uint32_t most);

#endif
