/* The prefetch history. Programs repeat, so a node records which pages each phase faulted on, and prefetches
 * them when that phase begins again. A phase runs from a region's start, a barrier or a region's end to the
 * next of them.
 *
 * Pages are prefetched once the need has repeated, with a period of up to four runs of the phase, which
 * covers arrays that swap their roles. They then no longer fault, so now and then an entry is skipped, to
 * test whether it is still needed. A page that is lost within the phase is contested, and is left alone.
 *
 * Pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_HISTORY_H
#define OPENPOP_COHERENCE_HISTORY_H

#include "node/coherence/protocol.h"

#define COHERENCE_PHASES 512
#define COHERENCE_PHASE_HISTORY 512

/* What one fault fetched. */
struct coherence_history_entry {
    struct coherence_run run;
    uint8_t right;
    uint8_t needs;           /* a bit for each run of the phase, the latest lowest */
    uint8_t interval, used;  /* how many prefetches may pass between two tests, and how many have */
    uint8_t backoff, losses; /* how many runs to skip because it was contested, and how often it was */
    bool on_test;
};

/* Starts zeroed. */
struct coherence_history {
    struct coherence_phase {
        uint64_t key, last_run;
        unsigned count;
    } phases[COHERENCE_PHASES], *current;
    uint64_t runs;
    uint32_t began; /* on the protocol's clock */
    struct coherence_history_entry entries[COHERENCE_PHASES][COHERENCE_PHASE_HISTORY];
};

/* The next coherence_protocol_retry sends the requests. */
void coherence_history_begin(struct coherence_history *history, struct coherence_protocol *node,
                             uint64_t key);
/* After a fault that had to wait, while the page is still held. */
void coherence_history_note(struct coherence_history *history, struct coherence_protocol *node, uint64_t page,
                            enum coherence_right right);

#endif
