/* Programs repeat, so a node remembers which pages each phase faulted on, and wishes for them when that phase
 * begins again. A phase runs from a region's start, a barrier or a region's end to the next of them.
 *
 * Pages are fetched ahead once the need has repeated, with a period of up to four runs of the phase, as that
 * of arrays which swap their roles does. They then no longer fault, so now and then a habit is left to fault
 * again, to show that it still holds. A page that is lost within the phase is contested, and is left alone.
 *
 * Pure; one thread at a time. */
#ifndef OPENPOP_DSM_HABITS_H
#define OPENPOP_DSM_HABITS_H

#include "dsm/protocol.h"

#define DSM_PHASES 512
#define DSM_PHASE_HABITS 512

/* What one fault fetched. */
struct dsm_habit {
    struct dsm_run run;
    uint8_t right, streak;
    uint8_t needs;        /* a bit for each run of the phase, the latest lowest */
    uint8_t lease, used;  /* how often it is fetched ahead before the next test */
    uint8_t rest, losses; /* how often it is left out, for having been contested */
    bool on_test;
};

/* Starts zeroed. */
struct dsm_habits {
    struct dsm_phase {
        uint64_t key, last_run;
        unsigned count;
    } phases[DSM_PHASES], *current;
    uint64_t runs;
    uint32_t began; /* on the protocol's clock */
    struct dsm_habit habits[DSM_PHASES][DSM_PHASE_HABITS];
};

/* The next dsm_protocol_retry sends the requests. */
void dsm_habits_begin(struct dsm_habits *habits, struct dsm_protocol *node, uint64_t key);
/* After a fault that had to wait, while the page is still held. */
void dsm_habits_note(struct dsm_habits *habits, struct dsm_protocol *node, uint64_t page,
                     enum dsm_right right);

#endif
