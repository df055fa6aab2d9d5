#include "runtime/team/barrier.h"

#include "common/base/sanitizer.h"
#include "runtime/events/events.h"
#include "runtime/heap/heap.h"
#include "runtime/team/binding.h"
#include "runtime/team/tree.h"

static void release_groups(const struct team_group_plan *groups, unsigned count, uint64_t phase_word)
{
    for (unsigned i = 0; i < count; i++)
        team_announce(&groups[i].shared->start.phase_word, phase_word, &groups[i].shared->event);
}

/* For the last thread to arrive on another node than the primary thread's. The release is posted to the
 * node's first group, which need not be this thread's own. */
static unsigned release_other_site(const struct team_thread *self, unsigned flags, const void *caller)
{
    const struct team_site_plan *site = &self->layout->sites[self->site];
    const struct team_group_plan *groups = &self->layout->groups[site->first_group];
    team_report_site(self, flags);
    flags = team_await_release(self, groups[0].shared);
    team_begin_phase(self->function, caller);
    release_groups(groups + 1, site->group_count - 1, team_phase_word(self->phase, flags));
    return flags;
}

/* For the last thread to arrive on the primary thread's node. Even after a rebinding, the release goes
 * through the old layout, because all threads wait there. */
static unsigned release_team(const struct team_thread *self, unsigned flags, const void *caller)
{
    const struct team_layout *layout = self->layout;
    if (layout->site_count > 1)
        flags |= team_await_sites(self, self->tasks);
    if (policy_team_must_move(&self->team->policy))
        flags |= TEAM_REBIND;
    if (BASE_UNLIKELY(flags & TEAM_REBIND))
        team_rebind(self->team);

    if (layout->site_count > 1)
        team_begin_phase(self->function, caller);
    uint64_t phase_word = team_phase_word(self->phase, flags);
    for (unsigned site = 1; site < layout->site_count; site++) {
        struct team_group *group = layout->groups[layout->sites[site].first_group].shared;
        job_current->messages.post((void *)&group->start.phase_word, &phase_word, sizeof phase_word,
                                   &group->event);
    }
    release_groups(layout->groups, layout->sites[0].group_count, phase_word);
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
        flags = self->site == 0 ? release_team(self, flags, caller) : release_other_site(self, flags, caller);
    else
        flags = team_await_release(self, self->group);

    base_sanitizer_acquire(token);
    base_sanitizer_acquire(BASE_SANITIZER_TASKS);
    self->tasks->phase = (uint32_t)++self->phase;
    if (BASE_UNLIKELY(flags & TEAM_REBIND))
        apply_new_binding(self);
    events_emit(EVENTS_BARRIER_END, self, NULL, NULL);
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
