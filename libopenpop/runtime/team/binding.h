/* Which member of a team runs where, and how it gets there. */
#ifndef OPENPOP_TEAM_BINDING_H
#define OPENPOP_TEAM_BINDING_H

#include "runtime/team/layout.h"

/* Asks that member `number` move to `domain` at the next barrier, or else before the next region. It stays
 * there until the team's size or proc_bind policy changes. A team of one moves at once. Any member may ask;
 * between regions, pass member 0 of the caller's `child`.
 *
 * Returns false if there is no such domain or member, or if the move would take thread 0, or any thread of a
 * team that does not span, off its node. */
bool team_request_binding(struct team_thread *self, unsigned number, unsigned domain);

static inline bool team_request_domain(struct team_thread *self, unsigned domain)
{
    return team_request_binding(self, self->number, domain);
}

/* The rest is for team/ alone. */

/* Two positions have the same key if a thread needs no rebinding between them. A key is never 0. */
static inline uint64_t team_position_key(const struct team_position *position)
{
    return (uint64_t)(position->cpu_mates > 0) << 63 | (uint64_t)position->cpu << 50 |
           (uint64_t)(position->binding + 1) << 48 | (uint64_t)position->affinity.place << 24 |
           position->domain;
}

struct team_position team_initial_position(void);

/* These three are for one thread, while the other members are stopped. */

/* Sets every member's position: first by OpenMP's affinity rules, and then as the policy wants. */
void team_choose_bindings(struct team *team, struct team_binding *bindings);
/* Creates a new layout with the moves that the policy or the program asked for. The old layout lasts until
 * the next call. */
void team_rebind(struct team *team);
void team_update_weights(struct team *team);

/* Takes the calling thread to self->position: its node, its CPUs and its heap arena. */
void team_move_to_position(struct team_thread *self);
/* Copies the caller's binding from the team's layout, and moves there. */
void team_apply_binding(struct team_thread *self);

/* For thread 0 of a team on which the balancer compares strategies, before a barrier and after the join.
 * `caller` identifies that point in the program. */
void team_report_to_trial(struct team_thread *self, const void *caller);

/* In the child of a fork: restores the process's first affinity mask, if any thread has been bound. */
void team_undo_binding(void);

#endif
