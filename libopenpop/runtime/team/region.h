/* The fork and the join of a parallel region, for the thread that encounters it. */
#ifndef OPENPOP_TEAM_REGION_H
#define OPENPOP_TEAM_REGION_H

#include "runtime/team/form.h"
#include "runtime/team/implicit.h"
#include "runtime/team/initial.h"

/* The fork: starts function(data) on the workers of a team from team_form. The caller then does thread 0's
 * share, with the descriptor that this returns. */
struct team_thread *team_begin(struct team *team, team_function *function, void *data);
/* The join: returns when all members and their tasks are done. */
void team_end(struct team_thread *self);

/* The fork, thread 0's share and the join. */
void team_run(struct team *team, team_function *function, void *data);

static inline void team_fork(struct team_thread *self, team_function *function, void *data, unsigned size,
                             enum settings_bind bind)
{
    team_run(team_form(self, team_body_of(function, data), size, bind), function, data);
}

#endif
