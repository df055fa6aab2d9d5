#include "runtime/team/region.h"

#include <alloca.h>

#include "common/base/sanitizer.h"
#include "runtime/events/events.h"
#include "runtime/team/binding.h"
#include "runtime/team/spin.h"

struct team_thread *team_begin(struct team *team, team_function *function, void *data)
{
    team_function *body = team_body_of(function, data);
    policy_team_begin_region(&team->policy, team->size, body);
    if (policy_team_must_move(&team->policy))
        team_rebind_for_placement(team);
    struct team_thread *self = team->members[0];
    struct team_start start = {*team_icvs(self), function, data, team_phase_word(self->phase, 0)};
    settings_icvs_descend(&start.icvs, team->level);
    events_emit(EVENTS_REGION_BEGIN, self, body, NULL);
    if (team->size > 1) {
        base_sanitizer_release(team);
        team_site_start(team->layout, 0, &start, body);
    }
    team_current = self;
    team_implicit_begin(self, body, &start.icvs);
    team_begin_phase(self, NULL);
    return self;
}

void team_end(struct team_thread *self)
{
    struct team_thread *parent = self->team->parent;
    team_implicit_finish(self);
    events_emit(EVENTS_SHARE_END, self, NULL, NULL);
    if (self->size > 1) {
        unsigned flags = team_join_await(self, self->tasks);
        self->flags |= flags;
        base_sanitizer_acquire(&self->team->members);
    }
    policy_team_end_region(&self->team->policy, self->size);
    team_begin_phase(self, (const void *)self->function);
    if (BASE_UNLIKELY(self->team->policy.on_trial))
        team_report_to_trial(self, (const void *)self->function);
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

/* Other nodes read the region's arguments from the caller's frame. If later frames shared that page, each
 * store to them would invalidate those nodes' copies. */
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
