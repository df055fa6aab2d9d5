/* Under dyn-var, gives a region fewer threads where more would only share CPUs: after placement has given up
 * nodes, or balancing has lost a trial. Any thread.
 *
 * A region's first call has the whole team, since a small one could not show what more CPUs would gain. */
#ifndef OPENPOP_TEAM_DYNAMIC_H
#define OPENPOP_TEAM_DYNAMIC_H

#include "runtime/team/team.h"

/* The size of the latest outermost region, if it has fewer threads than it could have had; else 0. */
extern _Atomic unsigned team_dynamic_cut __attribute__((visibility("hidden")));

static inline bool team_dynamic_has_cut(void)
{
    return BASE_UNLIKELY(atomic_load_explicit(&team_dynamic_cut, memory_order_relaxed) != 0);
}

/* The most threads that a team has under dyn-var: the default, within the CPU quota. */
unsigned team_dynamic_limit(void);

/* Whether the settings are such that anything could ask for a smaller team. */
bool team_dynamic_applies(void);

/* The size of the caller's next region, for which `size` is the most. Call it under dyn-var, and whenever
 * team_dynamic_has_cut. */
unsigned team_dynamic_size(const struct team_thread *self, const void *region, unsigned size);

/* The smallest team that a region was cut to, or 0. */
unsigned team_dynamic_smallest(void);

#endif
