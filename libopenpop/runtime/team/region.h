/* Parallel regions, and the threads that run them. `self` is the caller's own descriptor. */
#ifndef OPENPOP_TEAM_REGION_H
#define OPENPOP_TEAM_REGION_H

#include "runtime/team/team.h"

#define TEAM_MAX_THREADS 65536

typedef void team_function(void *data);

/* The team for the caller's next region, whose `size` is now final. `size` is the num_threads clause or 0,
 * and `bind` the proc_bind clause or SETTINGS_BIND_FALSE. Pass the team to team_run or team_begin next. */
struct team *team_form(struct team_thread *self, team_function *body, unsigned size, enum settings_bind bind);
/* The same for clang's code. As under libomp, workers that such a team gives up live on as spares, a nested
 * one keeps them, and all end at exit. */
struct team *team_form_pooled(struct team_thread *self, team_function *body, unsigned size,
                              enum settings_bind bind);

/* Runs function(data) on every member, and returns when they and their tasks are done. */
void team_run(struct team *team, team_function *function, void *data);

/* The same in two halves, between which the caller does member 0's share. Returns that member's descriptor.
 */
struct team_thread *team_begin(struct team *team, team_function *function, void *data);
void team_end(struct team_thread *self);

/* Begins the data of a region whose body takes other arguments. Fork team_adapter with it: each member calls
 * enter(data), and the statistics and HetProbe know the region by its `body`. */
struct team_adapted {
    team_function *enter;
    team_function *body;
};

void team_adapter(void *adapted);

static inline team_function *team_body_of(team_function *function, const void *data)
{
    return function == team_adapter ? ((const struct team_adapted *)data)->body : function;
}

static inline void team_fork(struct team_thread *self, team_function *function, void *data, unsigned size,
                             enum settings_bind bind)
{
    team_run(team_form(self, team_body_of(function, data), size, bind), function, data);
}

/* Makes the caller the initial thread of a new contention group, at level 0, until team_initial_end: for a
 * target region (league 0 of 1) or a member of a league. icvs->thread_limit bounds the group. */
struct team_thread *team_initial_begin(struct team_thread *self, const struct settings_icvs *icvs,
                                       unsigned league_number, unsigned league_size);
/* Waits for its tasks. `self` is what team_initial_begin returned. */
void team_initial_end(struct team_thread *self);

/* A teams construct: calls function(data) as each of `count` teams, one after another. A `thread_limit` of 0
 * stands for teams-thread-limit-var. */
void team_run_league(struct team_thread *self, team_function *function, void *data, unsigned count,
                     unsigned thread_limit);

/* Ends the workers that the caller keeps for its regions, and all spare ones. False, and nothing happens,
 * inside a region. */
bool team_release_workers(struct team_thread *self);
/* The same for a soft pause, which pooled teams and spare workers outlast. */
bool team_pause_workers(struct team_thread *self);

/* Called by each member as it starts its first region in a new seat. Set it before any region. */
extern void (*team_binding_hook)(struct team_thread *self);

/* For the library's constructor. */
void team_startup(void);

#endif
