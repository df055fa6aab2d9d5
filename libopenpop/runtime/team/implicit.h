/* How each member of a team, the primary thread included, begins and finishes its implicit task. */
#ifndef OPENPOP_TEAM_IMPLICIT_H
#define OPENPOP_TEAM_IMPLICIT_H

#include "runtime/team/barrier.h"
#include "runtime/team/tree.h"

/* The head of the data of a region whose body takes other arguments than one pointer. Fork team_adapter with
 * it. Each member then calls enter(data), and the statistics and the policy know the region by its `body`. */
struct team_adapted {
    team_function *enter;
    team_function *body;
};

void team_adapter(void *adapted);

static inline team_function *team_body_of(team_function *function, const void *data)
{
    return function == team_adapter ? ((const struct team_adapted *)data)->body : function;
}

/* Each member calls this as it starts its first region with a new binding. Set it before any region. */
extern void (*team_binding_hook)(struct team_thread *self);

static inline void team_implicit_begin(struct team_thread *self, team_function *body,
                                       const struct settings_icvs *icvs)
{
    self->function = body;
    self->hetprobe_place = 0;
    self->phase++;
    task_implicit_begin(self->tasks, &self->implicit, icvs, self->task_pool, self->task_slot,
                        (uint32_t)self->phase);
    if (BASE_UNLIKELY(self->newly_bound)) {
        self->newly_bound = false;
        if (team_binding_hook)
            team_binding_hook(self);
    }
}

/* A thread that cancels goes straight to the end of the region, while others may wait at a barrier. So where
 * cancellation is on, threads at the end take part in barriers until no other is still running. */
static inline void team_implicit_finish(struct team_thread *self)
{
    if (BASE_UNLIKELY(self->team->cancellable) && self->size > 1)
        while (team_run_barrier(self, 0, NULL) & TEAM_RUNNING)
            continue;
    task_drain(self->tasks);
}

#endif
