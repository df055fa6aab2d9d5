/* Combines the private copies of a reduction within each node, so that few threads update the original. Every
 * member of the team must call it. */
#ifndef OPENPOP_TEAM_REDUCE_H
#define OPENPOP_TEAM_REDUCE_H

#include "runtime/team/team.h"

typedef void team_combiner(void *into, void *from);

/* The first member to arrive combines the `data` of those that arrive soon after, and never waits long.
 * Returns true if the caller's `data` went into no other's. It must then add it to the original, under a
 * lock. With `precedes_barrier` it waits longer. */
bool team_reduce(struct team_thread *self, void *data, team_combiner *combine, bool precedes_barrier);

#endif
