#include "runtime/loop/hetprobe_plan.h"

#include <string.h>

#include "runtime/loop/chunks.h"
#include "runtime/settings/settings.h"
#include "runtime/team/layout.h"

static unsigned domain_of(const struct team_thread *self, unsigned member)
{
    return self->layout->bindings[member].position.domain;
}

static struct policy_share share_of(const struct loop_plan *plan, const struct team_thread *self,
                                    unsigned member)
{
    if (!plan->machine)
        return (struct policy_share){.weight = POLICY_FULL_WEIGHT,
                                     .total = (uint64_t)self->size * POLICY_FULL_WEIGHT,
                                     .rank = member,
                                     .takers = self->size};
    unsigned rank = 0;
    for (unsigned other = 0; other < member; other++)
        rank += domain_of(self, other) == domain_of(self, member);
    return policy_share_of(plan->machine, plan->weights, domain_of(self, member), rank);
}

struct policy_share loop_plan_share(const struct loop_plan *plan, const struct team_thread *self,
                                    unsigned member)
{
    return member == self->number ? plan->share : share_of(plan, self, member);
}

/* Parts run domain by domain. */
static unsigned last_member_of(const struct loop_plan *plan, const struct team_thread *self)
{
    unsigned last = 0;
    for (unsigned member = 1; member < self->size; member++)
        if (plan->weights[domain_of(self, member)] > 0 &&
            (domain_of(self, member) >= domain_of(self, last) || plan->weights[domain_of(self, last)] == 0))
            last = member;
    return last;
}

static void use_fallback_schedule(struct loop_plan *plan)
{
    struct settings_schedule schedule = settings_get()->fallback_schedule;
    plan->batch = BASE_MAX(schedule.chunk, 1);
    if (schedule.kind == SETTINGS_DYNAMIC)
        plan->division = LOOP_EQUAL_BATCHES;
    else if (schedule.kind == SETTINGS_GUIDED)
        plan->division = LOOP_SHRINKING_BATCHES;
    else if (schedule.kind == SETTINGS_STATIC && schedule.chunk > 0)
        plan->division = LOOP_IN_TURNS;
}

void loop_plan_follow(struct loop_plan *plan, uint32_t *weights, const struct team_thread *self,
                      const struct loop_execution *execution, uint64_t chunks)
{
    const struct policy_machine *machine = &execution->history->machine;
    *plan = (struct loop_plan){
        .machine = machine,
        .weights = memcpy(weights, execution->weights, machine->domain_count * sizeof *weights),
        .division = execution->mode == POLICY_POOL ? LOOP_SHRINKING_BATCHES : LOOP_BY_WEIGHT,
        .batch = policy_pool_grain(chunks, self->size, execution->iteration_ns, policy_overhead_ns(machine)),
        .has_tail = execution->has_tail,
    };
    plan->share = share_of(plan, self, self->number);
    plan->last_member = last_member_of(plan, self);
    if (execution->node != POLICY_ALL_NODES)
        use_fallback_schedule(plan);
}

void loop_plan_equal_parts(struct loop_plan *plan, const struct team_thread *self, uint64_t chunks)
{
    *plan = (struct loop_plan){.last_member = (unsigned)BASE_MIN(chunks, self->size) - 1};
    plan->share = share_of(plan, self, self->number);
}

struct loop_range loop_plan_part(const struct policy_share *share, struct loop_range whole)
{
    if (share->weight == 0)
        return (struct loop_range){whole.begin, whole.begin};
    if (share->total != (uint64_t)share->takers * POLICY_FULL_WEIGHT)
        return loop_weighted_part(whole, share->before, share->weight, share->total);
    struct loop_range block = loop_static_block(loop_range_size(whole), share->takers, share->rank);
    return (struct loop_range){whole.begin + block.begin, whole.begin + block.end};
}

bool loop_plan_piece(const struct loop_plan *plan, const struct policy_share *share, struct loop_range whole,
                     uint64_t index, struct loop_range *piece)
{
    if (share->weight == 0 || loop_plan_is_pooled(plan))
        return false;
    if (plan->division == LOOP_BY_WEIGHT) {
        *piece = loop_plan_part(share, whole);
        return index == 0;
    }
    if (!loop_static_chunk(loop_range_size(whole), plan->batch, share->takers, share->rank, index, piece))
        return false;
    *piece = (struct loop_range){whole.begin + piece->begin, whole.begin + piece->end};
    return true;
}
