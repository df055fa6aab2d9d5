/* The runtime's decisions and their reasons in plain words, for the statistics and the trace. Any thread. */
#ifndef OPENPOP_OBSERVE_REASONS_H
#define OPENPOP_OBSERVE_REASONS_H

#include "runtime/observe/records.h"
#include "runtime/policy/balancer.h"
#include "runtime/policy/governor.h"
#include "runtime/policy/team.h"
#include "runtime/sync/wakeup.h"

struct observe_reason {
    const char *decision;
    char reason[640];
};

void observe_explain_balance(const struct policy_balancer *balance, struct observe_reason *words);
void observe_explain_shrinking(struct observe_reason *words);
void observe_explain_waiting(const struct sync_wakeup *wakeup, struct observe_reason *words);
/* Call it with the verdict locked. */
void observe_explain_loop(const struct observe_verdict *verdict, struct observe_reason *words);
void observe_explain_region(const struct observe_region *region, struct observe_reason *words);
/* Adds to the reason that `words` already has. */
void observe_explain_decision(const struct policy_decision *decision, struct observe_reason *words);

#endif
