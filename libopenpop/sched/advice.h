/* Where the next run of a program should start its regions, from this run's decisions. Pure. */
#ifndef OPENPOP_SCHED_ADVICE_H
#define OPENPOP_SCHED_ADVICE_H

#include "sched/scopes.h"

struct sched_advice {
    const void *region; /* NULL for all that have no advice of their own */
    uint64_t nodes;
    double speedup;
};

/* Returns their number, which is 0 if nothing was measured. The first has no region, and the others differ
 * from it in their nodes. */
unsigned sched_advise(const struct sched_decision *decisions, unsigned count,
                      struct sched_advice advice[SCHED_SCOPES]);

#endif
