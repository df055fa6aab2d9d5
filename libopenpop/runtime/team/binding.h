/* Which member runs where. For team/ alone; `self` is the caller's own descriptor. */
#ifndef OPENPOP_TEAM_BINDING_H
#define OPENPOP_TEAM_BINDING_H

#include "runtime/team/layout.h"

/* Equal for positions that need no rebinding from one to the other; never 0. */
static inline uint64_t team_position_key(const struct team_position *position)
{
    return (uint64_t)(position->cpu_mates > 0) << 63 | (uint64_t)position->cpu << 50 |
           (uint64_t)(position->binding + 1) << 48 | (uint64_t)position->seat.place << 24 | position->domain;
}

struct team_position team_initial_position(void);
/* Sets every member's position: by OpenMP's affinity rules, and then as the policy wants. */
void team_choose_bindings(struct team *team, struct team_binding *seats);
/* Renews team->weights from the layout. For one thread, between regions. */
void team_weigh_members(struct team *team);
/* For thread 0 of a team on trial, before a barrier and after the join. `site` names that place. */
void team_meet_on_trial(struct team_thread *self, const void *site);

/* Lays the team out anew, with each member that has a wish in that domain. For one thread, while the others
 * are stopped. The old layout lasts until the next call. */
void team_reseat(struct team *team);

/* Takes the calling thread to self->position: node, CPUs and arena. */
void team_settle(struct team_thread *self);
/* Copies the caller's seat from the team's layout, and settles there. */
void team_apply_binding(struct team_thread *self);
/* The same in mid-region. */
void team_change_binding(struct team_thread *self);

/* In the child of a fork: gives the thread the process's first affinity mask, if we have bound any thread. */
void team_undo_binding(void);

#endif
