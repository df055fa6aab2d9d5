#include "work/hetprobe_plan.h"

#include <string.h>

#include "settings/settings.h"
#include "team/layout.h"

static unsigned domain_of(const struct team_thread *self, unsigned member)
{
    return self->layout->seats[member].position.domain;
}

static struct sched_share share_of(const struct work_plan *plan, const struct team_thread *self,
                                   unsigned member)
{
    if (!plan->machine)
        return (struct sched_share){.weight = SCHED_FULL_WEIGHT,
                                    .total = (uint64_t)self->size * SCHED_FULL_WEIGHT,
                                    .rank = member,
                                    .takers = self->size};
    unsigned rank = 0;
    for (unsigned other = 0; other < member; other++)
        rank += domain_of(self, other) == domain_of(self, member);
    return sched_share_of(plan->machine, plan->weights, domain_of(self, member), rank);
}

struct sched_share work_plan_share(const struct work_plan *plan, const struct team_thread *self,
                                   unsigned member)
{
    return member == self->number ? plan->share : share_of(plan, self, member);
}

/* Parts run domain by domain. */
static unsigned last_member_of(const struct work_plan *plan, const struct team_thread *self)
{
    unsigned last = 0;
    for (unsigned member = 1; member < self->size; member++)
        if (plan->weights[domain_of(self, member)] > 0 &&
            (domain_of(self, member) >= domain_of(self, last) || plan->weights[domain_of(self, last)] == 0))
            last = member;
    return last;
}

static void use_fallback_schedule(struct work_plan *plan)
{
    struct settings_schedule schedule = settings_get()->fallback_schedule;
    plan->batch = BASE_MAX(schedule.chunk, 1);
    if (schedule.kind == SETTINGS_DYNAMIC)
        plan->division = WORK_EQUAL_BATCHES;
    else if (schedule.kind == SETTINGS_GUIDED)
        plan->division = WORK_SHRINKING_BATCHES;
    else if (schedule.kind == SETTINGS_STATIC && schedule.chunk > 0)
        plan->division = WORK_IN_TURNS;
}

void work_plan_follow(struct work_plan *plan, uint32_t *weights, const struct team_thread *self,
                      const struct work_execution *execution, uint64_t tickets)
{
    const struct sched_machine *machine = &execution->history->machine;
    *plan = (struct work_plan){
        .machine = machine,
        .weights = memcpy(weights, execution->weights, machine->domain_count * sizeof *weights),
        .division = execution->mode == SCHED_POOL ? WORK_SHRINKING_BATCHES : WORK_BY_WEIGHT,
        .batch = sched_pool_grain(tickets, self->size, execution->iteration_ns, sched_overhead_ns(machine)),
        .has_tail = execution->has_tail,
    };
    plan->share = share_of(plan, self, self->number);
    plan->last_member = last_member_of(plan, self);
    if (execution->node != SCHED_ALL_NODES)
        use_fallback_schedule(plan);
}

void work_plan_equal_parts(struct work_plan *plan, const struct team_thread *self, uint64_t tickets)
{
    *plan = (struct work_plan){.last_member = (unsigned)BASE_MIN(tickets, self->size) - 1};
    plan->share = share_of(plan, self, self->number);
}

bool work_plan_piece(const struct work_plan *plan, const struct sched_share *share, struct sched_range whole,
                     uint64_t index, struct sched_range *piece)
{
    if (share->weight == 0 || work_plan_is_pooled(plan))
        return false;
    if (plan->division == WORK_BY_WEIGHT) {
        *piece = sched_share_part(share, whole);
        return index == 0;
    }
    if (!sched_static_chunk(sched_range_size(whole), plan->batch, share->takers, share->rank, index, piece))
        return false;
    *piece = (struct sched_range){whole.begin + piece->begin, whole.begin + piece->end};
    return true;
}
