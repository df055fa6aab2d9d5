/* Where the next run of a program should start its regions, from this run's decisions. Pure. */
#ifndef OPENPOP_POLICY_ADVICE_H
#define OPENPOP_POLICY_ADVICE_H

#include "runtime/policy/scopes.h"

struct policy_advice {
    const void *region; /* NULL for all regions that have no advice of their own */
    struct job_nodes nodes;
    double speedup;
};

/* Returns the number of entries, which is 0 if nothing was measured. The first is the default, and the
 * others are for regions that need other nodes. */
unsigned policy_advise(const struct policy_decision *decisions, unsigned count,
                       struct policy_advice advice[POLICY_SCOPES]);

#endif
