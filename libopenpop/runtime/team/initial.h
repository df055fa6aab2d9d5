/* Initial threads: those that the program created, and those of target and teams regions. Any thread. */
#ifndef OPENPOP_TEAM_INITIAL_H
#define OPENPOP_TEAM_INITIAL_H

#include "runtime/team/team.h"

/* For the library's constructor. */
void team_startup(void);

struct team_thread *team_adopt_thread(void) __attribute__((returns_nonnull));

/* The caller's innermost descriptor. A thread that has none becomes an initial thread. */
static inline struct team_thread *team_self(void)
{
    struct team_thread *self = team_current;
    return BASE_LIKELY(self) ? self : team_adopt_thread();
}

/* Makes the caller the initial thread of a new contention group, until team_initial_end. This is for a target
 * region (team 0 of 1) or a team of a league. icvs->thread_limit bounds the group. */
struct team_thread *team_initial_begin(struct team_thread *self, const struct settings_icvs *icvs,
                                       unsigned league_number, unsigned league_size);
/* Waits for its tasks. `self` is what team_initial_begin returned. */
void team_initial_end(struct team_thread *self);

/* A teams construct: calls function(data) as each of `count` teams, one after another. A `thread_limit` of 0
 * stands for teams-thread-limit-var. */
void team_run_league(struct team_thread *self, team_function *function, void *data, unsigned count,
                     unsigned thread_limit);

/* Ends the workers that the caller keeps for its regions, and all idle ones. Inside a region it does nothing
 * and returns false. */
bool team_release_workers(struct team_thread *self);
/* The same for a soft pause, which leaves pooled teams and idle workers alone. */
bool team_pause_workers(struct team_thread *self);

#endif
