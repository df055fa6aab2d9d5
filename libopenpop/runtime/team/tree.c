#include "runtime/team/tree.h"

#include <string.h>

_Static_assert(sizeof(struct team_start) % 8 == 0 && sizeof(struct team_start) <= JOB_MAX_POST,
               "a start is one post");

static struct team_group *first_group(const struct team_layout *layout, unsigned site)
{
    return layout->groups[layout->sites[site].first_group].shared;
}

unsigned team_site_arrive(const struct team_thread *self, unsigned flags, struct task_worker *helper,
                          bool is_join)
{
    const struct team_layout *layout = self->layout;
    _Atomic uint64_t *arrived = layout->sites[self->site].shared->arrived;
    _Atomic uint32_t *event = &first_group(layout, self->site)->event;
    job_current->phases.arrive(helper && task_offered(helper));
    for (unsigned i = 0; i < team_child_count(layout, self->site); i++)
        flags |= team_await(&arrived[i], self->phase, event, helper);
    struct job_target above = {0};
    if (self->site != 0) {
        unsigned parent = team_parent_site(self->site);
        above.to = (void *)&layout->sites[parent].shared->arrived[self->site - team_child_site(parent, 0)];
        above.event = &first_group(layout, parent)->event;
    }
    job_current->phases.end(above, team_phase_word(self->phase, flags), is_join);
    return flags;
}

/* Posts the part of a start from `offset` on, which `from` holds, to the sites below. */
static void tell_children(const struct team_layout *layout, unsigned site, struct job_phase phase,
                          const void *from, size_t offset)
{
    phase.threads = layout->sites[site].size;
    phase.child_count = team_child_count(layout, site);
    for (unsigned i = 0; i < phase.child_count; i++) {
        struct team_group *group = first_group(layout, team_child_site(site, i));
        phase.children[i] = (struct job_target){(char *)&group->start + offset, &group->event};
    }
    job_current->phases.begin(&phase, from, sizeof(struct team_start) - offset);
}

void team_site_release(const struct team_thread *self, unsigned flags, const void *caller)
{
    const struct team_layout *layout = self->layout;
    uint64_t phase_word = team_phase_word(self->phase, flags);
    if (layout->site_count > 1) {
        uint64_t key = flags & TEAM_REBIND ? 0 : (uintptr_t)self->function << 17 ^ (uintptr_t)caller;
        tell_children(layout, self->site, (struct job_phase){.key = key}, &phase_word,
                      offsetof(struct team_start, phase_word));
    }
    const struct team_site_plan *site = &layout->sites[self->site];
    for (unsigned i = self->site != 0; i < site->group_count; i++) {
        struct team_group *group = layout->groups[site->first_group + i].shared;
        team_announce(&group->start.phase_word, phase_word, &group->event);
    }
}

void team_site_start(const struct team_layout *layout, unsigned site, const struct team_start *start,
                     team_function *body)
{
    if (layout->site_count > 1)
        tell_children(layout, site, (struct job_phase){.key = (uintptr_t)body, .variables = start->data},
                      start, 0);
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
        team_site_arrive(self, flags, helper, true);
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
    return self->layout->site_count > 1 ? team_site_arrive(self, flags, helper, true) : flags;
}
