/* Creates, resizes and ends the teams that descriptors keep. For the thread that owns the descriptor, while
 * none of those teams is in a region.
 *
 * A program sees the lifetimes of workers through its thread-local data, so they match libgomp's. A nested
 * team's workers end with its region, and an outermost team's when it shrinks or its primary thread exits. */
#ifndef OPENPOP_TEAM_FORM_H
#define OPENPOP_TEAM_FORM_H

#include "runtime/team/team.h"

/* Returns the team for the caller's next region, with its final size. Pass it to team_run or team_begin next.
 * `size` is the num_threads clause or 0, and `bind` is the proc_bind clause or SETTINGS_BIND_FALSE. */
struct team *team_form(struct team_thread *self, team_function *body, unsigned size, enum settings_bind bind);
/* The same with libomp's lifetimes, for clang's code. Workers that the team gives up stay idle in a pool, a
 * nested team keeps its workers, and all of them end at exit. */
struct team *team_form_pooled(struct team_thread *self, team_function *body, unsigned size,
                              enum settings_bind bind);

/* True from the forming of the caller's outermost pooled team to the end of its region. A signal handler or a
 * fatal error may call exit at any point in between. */
extern _Thread_local volatile bool team_pool_is_busy __attribute__((visibility("hidden")));

/* Binds the team again, after the policy has changed its nodes. */
void team_rebind_for_placement(struct team *team);

/* Ends a team's workers, or leaves them idle if it is pooled. With `waits`, returns once they have ended. */
void team_disband(struct team *team, bool waits);

enum team_release {
    TEAM_RELEASE_OWN = 1, /* the teams that are not pooled */
    TEAM_RELEASE_POOLED = 2,
    TEAM_RELEASE_ALL = 3,
};

/* Disbands those teams under `owner`, and waits for their workers. */
void team_release_under(struct team_thread *owner, enum team_release which);
/* Gives the team that `from` keeps to `to`, which keeps none. Both are the caller's, at level 0. */
void team_hand_over(struct team_thread *from, struct team_thread *to);
/* Frees an initial thread and all the teams under it. `initial` may be NULL. */
void team_initial_destroy(struct team_initial *initial);

#endif
