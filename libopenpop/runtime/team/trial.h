/* Carries out policy/trial.h for the balanced team of the main thread, on one machine. For thread 0 of a team
 * whose `on_trial` is set, unless a function says otherwise. */
#ifndef OPENPOP_TEAM_TRIAL_H
#define OPENPOP_TEAM_TRIAL_H

#include "runtime/policy/trial.h"
#include "runtime/team/team.h"

/* For the thread that forms the team: whether to set `on_trial`. Only if the default team shares CPUs. */
bool team_trial_applies(const struct team *team);

/* For whoever seats such a team. */
enum policy_way team_trial_way(void);

/* Any thread: the size that suits the present way, for a region that may have up to `size` threads. */
unsigned team_trial_fit(unsigned size);

/* As the team is formed for a region. True if it must be seated anew. */
bool team_trial_begin_region(struct team *team);
/* Before a barrier, and after the join. `site` names that place in the program. */
void team_trial_meet(struct team_thread *self, const void *site);

/* Any thread. The program moves threads itself, so we leave them alone. */
void team_trial_give_up(void);

/* Any thread; for the statistics. */
struct policy_trial team_trial_outcome(void);

#endif
