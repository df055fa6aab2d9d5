#include "runtime/team/barrier.h"

#include "common/base/sanitizer.h"
#include "runtime/events/events.h"
#include "runtime/heap/heap.h"
#include "runtime/team/binding.h"
#include "runtime/team/tree.h"

/* For the last thread to arrive on a node. Even after a rebinding, the release goes through the old layout,
 * because all threads wait there. */
static unsigned lead_site(const struct team_thread *self, unsigned flags, const void *caller)
{
    const struct team_layout *layout = self->layout;
    if (layout->site_count > 1)
        flags = team_site_arrive(self, flags, self->tasks, false);
    if (self->site != 0) {
        /* The release is posted to the node's first group, which need not be this thread's own. */
        flags = team_await_release(self, layout->groups[layout->sites[self->site].first_group].shared);
    } else {
        if (policy_team_must_move(&self->team->policy))
            flags |= TEAM_REBIND;
        if (BASE_UNLIKELY(flags & TEAM_REBIND))
            team_rebind(self->team);
    }
    team_site_release(self, flags, caller);
    return flags;
}

/* The member's HetProbe records describe the old bindings, so it drops them. */
static void apply_new_binding(struct team_thread *self)
{
    heap_free(self->loop.hetprobe);
    self->loop.hetprobe = NULL;
    team_apply_binding(self);
    task_implicit_reslot(self->tasks, self->task_pool, self->task_slot);
}

unsigned team_run_barrier(struct team_thread *self, unsigned flags, const void *caller)
{
    task_drain(self->tasks);
    events_emit(EVENTS_BARRIER_BEGIN, self, NULL, NULL);
    /* For ThreadSanitizer. Others may reach the next barrier before this thread has left, so tokens
     * alternate. */
    const char *token = (const char *)self->team + 1 + self->phase % 2;
    base_sanitizer_release(token);
    flags |= team_take_flags(self);
    const struct team_site_plan *site = &self->layout->sites[self->site];
    /* The last thread of each group arrives at the site, and the last of those leads the release. */
    if (team_arrive(self->arrivals, self->group_size, &flags) &&
        team_arrive(&site->shared->arrivals, site->group_count, &flags))
        flags = lead_site(self, flags, caller);
    else
        flags = team_await_release(self, self->group);

    base_sanitizer_acquire(token);
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    self->tasks->phase = (uint32_t)++self->phase;
    if (BASE_UNLIKELY(flags & TEAM_REBIND))
        apply_new_binding(self);
    events_emit(EVENTS_BARRIER_END, self, NULL, NULL);
    team_begin_phase(self, caller);
    return flags;
}

bool team_barrier_from(struct team_thread *self, const void *caller)
{
    if (BASE_UNLIKELY(self->team->policy.on_trial) && self->number == 0)
        team_report_to_trial(self, caller);
    if (self->size > 1)
        return team_run_barrier(self, self->team->cancellable ? TEAM_RUNNING : 0, caller) & TEAM_CANCEL;
    task_drain(self->tasks);
    self->phase++;
    return team_is_cancelled(self);
}

void team_cancel(struct team_thread *self)
{
    if (team_level(self) == 0)
        return;
    atomic_store_explicit(&self->team->cancelled, true, memory_order_relaxed);
    self->flags |= TEAM_CANCEL;
    for (unsigned i = 0; self->size > 1 && i < self->layout->site_count; i++)
        task_pool_set_cancelled(self->layout->sites[i].tasks, true);
}
