/* Making, changing and ending the teams that descriptors keep. For team/ alone, between regions. */
#ifndef OPENPOP_TEAM_FORM_H
#define OPENPOP_TEAM_FORM_H

#include "runtime/team/region.h"

/* An initial thread, with its team of one. */
struct team_initial {
    struct team_thread thread;
    struct team team;
    struct team_contention contention;
    struct team_thread *member; /* the whole of team.members */
    struct team_thread *outer;  /* the descriptor that it stands in for, if any */
};

/* From the forming of the caller's outermost pooled team to the end of its region. A signal handler or a
 * fatal error may call exit at any point of that. */
extern _Thread_local volatile bool team_pool_is_busy __attribute__((visibility("hidden")));

/* Seats a team of several anew, if its nodes have changed. */
void team_follow_placement(struct team *team);

/* Ends a team's workers, or makes them spare if it is pooled. With `waits`, returns once they have ended. */
void team_disband(struct team *team, bool waits);

enum team_release {
    TEAM_RELEASE_OWN = 1,
    TEAM_RELEASE_POOLED = 2,
    TEAM_RELEASE_ALL = 3,
};

/* Disbands those teams under `owner`, and waits. */
void team_release_under(struct team_thread *owner, enum team_release which);
/* Gives the team that `from` keeps to `to`, which keeps none. Both are the caller's, at level 0. */
void team_hand_over(struct team_thread *from, struct team_thread *to);
/* Frees all that `owner` keeps, but not the descriptor. */
void team_destroy_under(struct team_thread *owner);
/* `initial` may be NULL. */
void team_initial_destroy(struct team_initial *initial);

#endif
