#include "runtime/team/tree.h"

#include <string.h>

_Static_assert(sizeof(struct team_start) % 8 == 0 && sizeof(struct team_start) <= JOB_MAX_POST,
               "a start is one post");

static struct team_group *first_group(const struct team_layout *layout, unsigned site)
{
    return layout->groups[layout->sites[site].first_group].shared;
}

unsigned team_site_arrive(const struct team_thread *self, unsigned flags, struct task_worker *helper)
{
    const struct team_layout *layout = self->layout;
    _Atomic uint64_t *arrived = layout->sites[self->site].shared->arrived;
    _Atomic uint32_t *event = &first_group(layout, self->site)->event;
    for (unsigned i = 0; i < team_child_count(layout, self->site); i++)
        flags |= team_await(&arrived[i], self->phase, event, helper);
    if (self->site != 0) {
        unsigned parent = team_parent_site(self->site);
        uint64_t phase_word = team_phase_word(self->phase, flags);
        arrived = &layout->sites[parent].shared->arrived[self->site - team_child_site(parent, 0)];
        job_current->messages.post((void *)arrived, &phase_word, sizeof phase_word,
                                   &first_group(layout, parent)->event);
    }
    return flags;
}

void team_site_release(const struct team_thread *self, unsigned flags)
{
    const struct team_layout *layout = self->layout;
    uint64_t phase_word = team_phase_word(self->phase, flags);
    for (unsigned i = 0; i < team_child_count(layout, self->site); i++) {
        struct team_group *group = first_group(layout, team_child_site(self->site, i));
        job_current->messages.post((void *)&group->start.phase_word, &phase_word, sizeof phase_word,
                                   &group->event);
    }
    const struct team_site_plan *site = &layout->sites[self->site];
    for (unsigned i = self->site != 0; i < site->group_count; i++) {
        struct team_group *group = layout->groups[site->first_group + i].shared;
        team_announce(&group->start.phase_word, phase_word, &group->event);
    }
}

void team_site_start(const struct team_layout *layout, unsigned site, const struct team_start *start)
{
    for (unsigned i = 0; i < team_child_count(layout, site); i++) {
        unsigned child = team_child_site(site, i);
        struct team_group *group = first_group(layout, child);
        if (start->data && site == 0)
            job_current->memory.offer(layout->sites[child].node, start->data);
        job_current->messages.post(&group->start, start, sizeof *start, &group->event);
    }
    uint64_t phase_word = atomic_load_explicit(&start->phase_word, memory_order_relaxed);
    for (unsigned i = site != 0; i < layout->sites[site].group_count; i++) {
        struct team_group *group = layout->groups[layout->sites[site].first_group + i].shared;
        if (BASE_UNLIKELY(memcmp(&group->start.icvs, &start->icvs, sizeof start->icvs) != 0))
            group->start.icvs = start->icvs;
        group->start.function = start->function;
        group->start.data = start->data;
        team_announce(&group->start.phase_word, phase_word, &group->event);
    }
}

void team_join_arrive(struct team_thread *self, struct task_worker *helper)
{
    unsigned flags = team_take_flags(self);
    if (!team_arrive(self->arrivals, self->join_count, &flags))
        return;
    const struct team_site_plan *site = &self->layout->sites[self->site];
    if (!team_arrive(&site->shared->arrivals, site->join_count, &flags))
        return;
    if (self->site != 0) {
        team_site_arrive(self, flags, helper);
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
    return self->layout->site_count > 1 ? team_site_arrive(self, flags, helper) : flags;
}
