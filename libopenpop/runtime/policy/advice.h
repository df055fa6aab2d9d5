/* Where the next run of a program should start its regions, from this run's decisions. Pure. */
#ifndef OPENPOP_POLICY_ADVICE_H
#define OPENPOP_POLICY_ADVICE_H

#include "runtime/policy/scopes.h"

struct policy_advice {
    const void *region; /* NULL for all that have no advice of their own */
    uint64_t nodes;
    double speedup;
};

/* Returns their number, which is 0 if nothing was measured. The first has no region, and the others differ
 * from it in their nodes. */
unsigned policy_advise(const struct policy_decision *decisions, unsigned count,
                       struct policy_advice advice[POLICY_SCOPES]);

#endif
