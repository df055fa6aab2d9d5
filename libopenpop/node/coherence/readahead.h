/* Read-ahead: which pages to fetch along with one that faulted. It knows three patterns.
 *
 * A sweep. A fault continues one if an earlier fault lies close by, and the node has all pages in between.
 * Each fault is recorded in its own page's entry, so any number of arrays can be swept at once, in either
 * direction. A window stops at a boundary: a page at which another node began to use this node's pages,
 * which is usually where its share of a loop begins. A sweep that writes what it has read asks for
 * ownership at once.
 *
 * A stride: see stride.h.
 *
 * Scattered faults, as in a gather or a table look-up. Each fetches the block around its page, which takes
 * about as long as one or two faults, so a wrong guess costs no more than that. Ownership is never guessed
 * so, and neither is a page that has been lost meanwhile, so contested data still moves page by page.
 *
 * Pure; one for each thread. It writes only the faulting page's entry, and reads others as hints. */
#ifndef OPENPOP_COHERENCE_READAHEAD_H
#define OPENPOP_COHERENCE_READAHEAD_H

#include "node/coherence/stride.h"

/* Starts zeroed. */
struct coherence_readahead {
    uint8_t phase; /* a hash of its key, the same on every node */
    /* The shortest and the usual wait for one page, and the time for each further one; 0 until measured. */
    uint64_t latency_ns, fault_ns, page_ns;
    struct coherence_strides strides;
    struct coherence_guesses guesses; /* for the last fault */
};

/* The thread, one of `threads`, has come to the part of the program that `key` names. */
void coherence_readahead_begin_phase(struct coherence_readahead *ahead, uint64_t key, unsigned threads);
/* Fills ahead->guesses. The node must lack the right. */
void coherence_readahead(struct coherence_readahead *ahead, const struct coherence_miss *miss);
/* A fault that sent its own request has waited so long, while so many pages came. */
void coherence_readahead_measure(struct coherence_readahead *ahead, uint64_t ns, uint64_t pages);

#endif
