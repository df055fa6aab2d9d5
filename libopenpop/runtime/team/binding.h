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
/* By the team's binding policy and its parent's position. */
struct team_position team_choose_position(const struct team *team, unsigned number);
/* Takes a position to `domain`, on another node. It keeps its place, and prefers a domain there whose CPUs
 * have the same numbers. */
void team_displace(struct team_position *position, unsigned domain);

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
