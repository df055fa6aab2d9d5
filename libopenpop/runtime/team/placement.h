/* Which nodes the team that spans uses, under placement `auto`.
 *
 * A thread of ours at the origin reads every node's activity and asks policy/scopes.h. The team takes up a
 * change at its next barrier or region. If none comes soon, its threads are summoned where they are. */
#ifndef OPENPOP_TEAM_PLACEMENT_H
#define OPENPOP_TEAM_PLACEMENT_H

#include "runtime/policy/scopes.h"
#include "runtime/team/layout.h"

/* Rises with each change of nodes. */
extern _Atomic uint32_t team_placement_decisions __attribute__((visibility("hidden")));

/* For the leader of a barrier, or the primary thread between regions. */
static inline bool team_placement_is_due(const struct team *team)
{
    return BASE_UNLIKELY(team->spans || team->follows) &&
           team->placement_seen != atomic_load_explicit(&team_placement_decisions, memory_order_relaxed);
}

/* For the same thread, while the others are stopped: puts the seats on the chosen nodes, or those of a team
 * that follows on its ancestor's. */
void team_placement_apply(struct team *team, struct team_binding *seats);

/* For the main thread, before it forms the team for `region`: a thread for each CPU of that region's nodes,
 * if that is less than `size` and `may_cut` is true. Call it also for the first region after one that was
 * cut. */
unsigned team_placement_fit(const void *region, unsigned size, bool may_cut);

/* For the primary thread of a team that spans, of several or cut: before a region, after it, and after a
 * move. */
void team_placement_begin_region(const void *region);
void team_placement_end_region(void);
void team_placement_bound(void);

/* The program moves threads itself, or has lost its main thread, so we leave them alone. Any thread. */
void team_placement_give_up(void);

/* For the statistics; any thread. The first returns how many there are, and the second false if there are
 * none. */
unsigned team_placement_list(struct policy_decision decisions[POLICY_DECISIONS]);
bool team_placement_of_region(const void *region, struct policy_decision *decision);
/* From OPENPOP_FAULT_PERIOD or a calibration; else 0. */
double team_placement_break_even_ns(void);
/* For each thousand instructions; negative without hardware counters. */
double team_placement_misses(void);

#endif
