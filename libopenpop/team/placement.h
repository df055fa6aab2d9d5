/* Which nodes the team that spans uses, under placement `auto`.
 *
 * A thread of ours at the origin reads every node's activity and asks sched/placement.h. The team takes up a
 * change at its next barrier or region. If none comes soon, its threads are summoned where they are. */
#ifndef OPENPOP_TEAM_PLACEMENT_H
#define OPENPOP_TEAM_PLACEMENT_H

#include "sched/placement.h"
#include "team/layout.h"

/* Rises with each decision. */
extern _Atomic uint32_t team_placement_decisions __attribute__((visibility("hidden")));

/* For the leader of a barrier, or the primary thread between regions. */
static inline bool team_placement_is_due(const struct team *team)
{
    return BASE_UNLIKELY(team->spans) &&
           team->placement_seen != atomic_load_explicit(&team_placement_decisions, memory_order_relaxed);
}

/* For the same thread, while the others are stopped: puts the seats on the chosen nodes. */
void team_placement_apply(struct team *team, struct team_seat *seats);

/* The program moves threads itself, so we leave them alone from now on. Any thread. */
void team_placement_give_up(void);

/* The most that are kept; later ones replace the last. */
#define TEAM_PLACEMENT_STINTS 256

/* Copies the stints so far, the running one last, and returns their number. Any thread. */
unsigned team_placement_stints(struct sched_stint stints[TEAM_PLACEMENT_STINTS]);

#endif
