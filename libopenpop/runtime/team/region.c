#include "runtime/team/region.h"

#include <alloca.h>

#include "common/base/sanitizer.h"
#include "runtime/events/events.h"
#include "runtime/team/binding.h"
#include "runtime/team/form.h"
#include "runtime/team/host.h"
#include "runtime/team/signal.h"
#include "runtime/team/spin.h"

void (*team_binding_hook)(struct team_thread *self);

void team_adapter(void *adapted)
{
    ((const struct team_adapted *)adapted)->enter(adapted);
}

static inline void enter(struct team_thread *self, team_function *function, const struct settings_icvs *icvs)
{
    self->function = function;
    self->hetprobe_place = 0;
    self->phase++;
    task_implicit_begin(self->tasks, &self->implicit, icvs, self->task_pool, self->task_slot,
                        (uint32_t)self->phase);
    if (BASE_UNLIKELY(self->newly_seated)) {
        self->newly_seated = false;
        if (team_binding_hook)
            team_binding_hook(self);
    }
}

/* A thread that cancels goes straight to the end of the region, while others may wait at a barrier. So where
 * cancellation is on, threads at the end take part in barriers until no other is still running. */
static inline void finish(struct team_thread *self)
{
    if (BASE_UNLIKELY(self->team->cancellable) && self->size > 1)
        while (team_meet(self, 0, NULL) & TEAM_RUNNING)
            continue;
    task_drain(self->tasks);
}

void team_serve(struct team_thread *self)
{
    team_apply_binding(self);
    team_current = self;
    unsigned flags = team_await_release(self, self->group);
    for (;;) {
        if (BASE_UNLIKELY(self->relays))
            team_relay(self);
        if (BASE_UNLIKELY(flags & TEAM_DISMISS))
            break;
        const struct team_start *start = &self->group->start;
        team_function *function = start->function;
        void *data = start->data;
        __builtin_prefetch(data); /* the primary thread has just written it */
        enter(self, team_body_of(function, data), &start->icvs);
        if (BASE_UNLIKELY(self->relays))
            team_begin_phase(self->function, NULL);
        events_emit(EVENTS_SHARE_BEGIN, self, self->function, NULL);
        base_sanitizer_acquire(self->team);
        function(data);
        finish(self);
        base_sanitizer_release(&self->team->members);
        events_emit(EVENTS_SHARE_END, self, NULL, NULL);
        team_join_arrive(self);
        /* The implicit task lasts through the wait, in which the worker helps with the tasks of others. */
        flags = team_await_release(self, self->group);
        task_implicit_end(self->tasks, &self->implicit);
    }
    team_current = NULL;
    self->phase++;
    team_join_arrive(self);
}

static bool is_spread(const struct team *team)
{
    return team->size > 1 && team->layout->site_count > 1;
}

struct team_thread *team_begin(struct team *team, team_function *function, void *data)
{
    policy_team_begin_region(&team->policy, team->size, team_body_of(function, data));
    if (policy_team_must_move(&team->policy))
        team_follow_placement(team);
    struct team_thread *self = team->members[0];
    struct team_start start = {*team_icvs(self), function, data, team_stamp(self->phase, 0)};
    settings_icvs_descend(&start.icvs, team->level);
    events_emit(EVENTS_REGION_BEGIN, self, team_body_of(function, data), NULL);
    if (BASE_UNLIKELY(team->spans) && is_spread(team))
        team_begin_phase(team_body_of(function, data), NULL);
    if (team->size > 1) {
        base_sanitizer_release(team);
        team_publish(team->layout, &start);
    }
    team_current = self;
    enter(self, team_body_of(function, data), &start.icvs);
    return self;
}

void team_end(struct team_thread *self)
{
    struct team_thread *parent = self->team->parent;
    finish(self);
    events_emit(EVENTS_SHARE_END, self, NULL, NULL);
    if (self->size > 1) {
        unsigned flags = team_join_await(self, self->tasks);
        self->flags |= flags;
        base_sanitizer_acquire(&self->team->members);
    }
    policy_team_end_region(&self->team->policy, self->size);
    if (BASE_UNLIKELY(self->team->spans) && is_spread(self->team))
        team_begin_phase(self->function, self->function);
    if (BASE_UNLIKELY(self->team->policy.on_trial))
        team_meet_on_trial(self, (const void *)self->function);
    task_implicit_end(self->tasks, &self->implicit);
    events_emit(EVENTS_REGION_END, self, NULL, NULL);
    team_current = parent;
    if (BASE_UNLIKELY(self->position.cpu_mates))
        team_spin_pause();
    if (BASE_UNLIKELY(parent->reserved_workers)) {
        atomic_fetch_sub(&self->team->contention->workers, parent->reserved_workers);
        parent->reserved_workers = 0;
    }
    if (self->team->pooled && self->team->level == 1)
        team_pool_is_busy = false;
    if (BASE_UNLIKELY(self->team->level > 1) && !self->team->pooled && self->size > 1)
        team_disband(self->team, false);
}

__attribute__((noinline)) static void run(struct team *team, team_function *function, void *data)
{
    struct team_thread *self = team_begin(team, function, data);
    function(data);
    team_end(self);
}

/* Other nodes read the region's arguments from the caller's frame. Frames on the same page would take it back
 * from them at every store. */
__attribute__((noinline)) static void run_on_fresh_page(struct team *team, team_function *function,
                                                        void *data)
{
    char *gap = alloca((uintptr_t)__builtin_frame_address(0) % job_current->page_size + 1);
    run(team, function, data);
    __asm__ volatile("" : : "r"(gap));
}

void team_run(struct team *team, team_function *function, void *data)
{
    if (BASE_UNLIKELY(team->spans))
        run_on_fresh_page(team, function, data);
    else
        run(team, function, data);
}
