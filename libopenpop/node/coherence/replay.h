/* Requests the groups that are due in a thread's plan, and waits for them. The waiting thread serves the
 * network, which costs less than a fault on each page that is still on its way. For the plan's thread, on a
 * private stack and without a channel's lock. */
#ifndef OPENPOP_COHERENCE_REPLAY_H
#define OPENPOP_COHERENCE_REPLAY_H

#include "node/coherence/hold.h"
#include "node/coherence/plan.h"

/* Returns how long the thread waited, or 0. */
uint64_t coherence_replay(const struct coherence_plan *plan, struct coherence_access *access);

#endif
