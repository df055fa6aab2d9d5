/* Making, changing and ending the teams that descriptors keep. For team/ alone, between regions. */
#ifndef OPENPOP_TEAM_FORM_H
#define OPENPOP_TEAM_FORM_H

#include "team/region.h"

/* An initial thread, with its team of one. */
struct team_initial {
    struct team_thread thread;
    struct team team;
    struct team_contention contention;
    struct team_thread *member; /* the whole of team.members */
    struct team_thread *outer;  /* the descriptor that it stands in for, if any */
};

/* Seats a team of several anew, if its nodes have changed. */
void team_follow_placement(struct team *team);

/* Makes the workers spare in every team under `owner`. */
void team_disband_under(struct team_thread *owner);
/* Frees all that `owner` keeps, but not the descriptor. */
void team_destroy_under(struct team_thread *owner);
/* `initial` may be NULL. */
void team_initial_destroy(struct team_initial *initial);

#endif
