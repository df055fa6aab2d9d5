#include "runtime/team/tree.h"

#include <string.h>

_Static_assert(sizeof(struct team_start) % 8 == 0 && sizeof(struct team_start) <= JOB_MAX_POST,
               "a start is one post");

void team_report_site(const struct team_thread *self, unsigned flags)
{
    const struct team_layout *layout = self->layout;
    uint64_t phase_word = team_phase_word(self->phase, flags);
    job_current->messages.post((void *)&layout->sites[0].shared->arrived[self->site], &phase_word,
                               sizeof phase_word, &layout->groups[0].shared->event);
}

unsigned team_await_sites(const struct team_thread *self, struct task_worker *helper)
{
    const struct team_layout *layout = self->layout;
    unsigned flags = 0;
    for (unsigned site = 1; site < layout->site_count; site++)
        flags |= team_await(&layout->sites[0].shared->arrived[site], self->phase,
                            &layout->groups[0].shared->event, helper);
    return flags;
}

static void start_groups(const struct team_group_plan *groups, unsigned count, const struct team_start *start)
{
    uint64_t phase_word = atomic_load_explicit(&start->phase_word, memory_order_relaxed);
    for (unsigned i = 0; i < count; i++) {
        struct team_group *group = groups[i].shared;
        if (BASE_UNLIKELY(memcmp(&group->start.icvs, &start->icvs, sizeof start->icvs) != 0))
            group->start.icvs = start->icvs;
        group->start.function = start->function;
        group->start.data = start->data;
        team_announce(&group->start.phase_word, phase_word, &group->event);
    }
}

void team_start_all(const struct team_layout *layout, const struct team_start *start)
{
    for (unsigned i = 1; i < layout->site_count; i++) {
        const struct team_site_plan *site = &layout->sites[i];
        struct team_group *group = layout->groups[site->first_group].shared;
        if (start->data)
            job_current->memory.offer(site->node, start->data);
        job_current->messages.post(&group->start, start, sizeof *start, &group->event);
    }
    start_groups(layout->groups, layout->sites[0].group_count, start);
}

void team_relay_start(const struct team_thread *self)
{
    const struct team_site_plan *site = &self->layout->sites[self->site];
    start_groups(&self->layout->groups[site->first_group + 1], site->group_count - 1, &self->group->start);
}

void team_join_arrive(struct team_thread *self)
{
    unsigned flags = team_take_flags(self);
    if (!team_arrive(self->arrivals, self->join_count, &flags))
        return;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    if (!team_arrive(&site->shared->arrivals, site->join_count, &flags))
        return;
    if (self->site != 0) {
        team_report_site(self, flags);
        return;
    }
    struct team_group *first = self->layout->groups[0].shared;
    team_announce(&first->joined, team_phase_word(self->phase, flags), &first->event);
}

unsigned team_join_await(const struct team_thread *self, struct task_worker *helper)
{
    unsigned flags = 0;
    if (self->layout->sites[0].join_count > 0)
        flags = team_await(&self->group->joined, self->phase, &self->group->event, helper);
    if (self->layout->site_count > 1)
        flags |= team_await_sites(self, helper);
    return flags;
}
