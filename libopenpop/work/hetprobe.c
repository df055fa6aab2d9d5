/* One member's way through a HetProbe loop. */
#include "work/hetprobe.h"

#include "os/clock.h"
#include "settings/settings.h"
#include "team/layout.h"
#include "team/stats.h"
#include "topo/counters.h"
#include "topo/topo.h"
#include "work/hetprobe_member.h"
#include "work/loop.h"
#include "work/tickets.h"

static struct sched_sample read_meters(void)
{
    struct sched_sample now = {.busy_ns = os_clock_ns()};
    if (base_span)
        base_span->thread_faults(&now.faults, &now.fault_ns);
    return now;
}

/* A thread that has moved to another machine may find its meters behind. */
static uint64_t advance(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static struct sched_sample measure(const struct work_member *member)
{
    struct sched_sample now = read_meters();
    return (struct sched_sample){.iterations = member->iterations,
                                 .busy_ns = advance(member->start.busy_ns, now.busy_ns),
                                 .faults = advance(member->start.faults, now.faults),
                                 .fault_ns = advance(member->start.fault_ns, now.fault_ns),
                                 .setup_ns = member->start.setup_ns};
}

static unsigned rank_in_domain(const struct team_thread *self)
{
    unsigned rank = 0;
    for (unsigned thread = 0; thread < self->number; thread++)
        rank += self->layout->seats[thread].position.domain == team_domain(self);
    return rank;
}

static uint64_t pool_grain(const struct team_thread *self, const struct work_execution *execution,
                           double iteration_ns)
{
    uint64_t grain = sched_pool_grain(self->loop.count, self->size, iteration_ns,
                                      sched_overhead_ns(&execution->history->machine));
    return BASE_MAX(grain, self->loop.chunk);
}

static void use_fallback_schedule(struct work_plan *plan)
{
    struct settings_schedule schedule = settings_get()->fallback_schedule;
    plan->chunk = BASE_MAX(schedule.chunk, 1);
    if (schedule.kind == SETTINGS_DYNAMIC)
        plan->division = WORK_EQUAL_CHUNKS;
    else if (schedule.kind == SETTINGS_GUIDED)
        plan->division = WORK_SHRINKING_CHUNKS;
    else if (schedule.kind == SETTINGS_STATIC && schedule.chunk > 0)
        plan->division = WORK_IN_TURNS;
}

static struct work_plan plan_of(const struct team_thread *self, const struct work_execution *execution)
{
    struct work_plan plan = {
        .share = sched_share_of(&execution->history->machine, execution->weights, team_domain(self),
                                rank_in_domain(self)),
        .division = execution->mode == SCHED_POOL ? WORK_SHRINKING_CHUNKS : WORK_BY_WEIGHT,
        .chunk = pool_grain(self, execution, execution->iteration_ns),
        .has_tail = execution->has_tail,
    };
    if (execution->node != SCHED_ALL_NODES)
        use_fallback_schedule(&plan);
    return plan;
}

static bool is_pooled(const struct work_plan *plan)
{
    return plan->division == WORK_EQUAL_CHUNKS || plan->division == WORK_SHRINKING_CHUNKS;
}

/* Starts on `range` by the member's plan. A pool counts from the start of the range, in the loop's slot. */
static void follow_plan(struct team_thread *self, struct work_member *member, struct sched_range range)
{
    member->range = range;
    member->round = 0;
    member->guide = (struct sched_guided_cursor){0};
    member->stage = member->plan.division == WORK_IN_TURNS ? WORK_TURNS : WORK_PART;
    if (is_pooled(&member->plan)) {
        work_loop_slot(self);
        member->stage = WORK_POOL;
    }
    if (member->plan.share.weight == 0)
        member->stage = WORK_END;
}

/* Every member calls this alike, once in a loop that may have a pool. */
static void prepare_pool(struct team_thread *self)
{
    self->loop.guided = false;
    work_tickets_begin(self, false);
}

static void follow_plan_throughout(struct team_thread *self, struct work_member *member)
{
    uint64_t count = self->loop.count;
    if (member->plan.has_tail || is_pooled(&member->plan))
        prepare_pool(self);
    follow_plan(self, member,
                (struct sched_range){0, count - (member->plan.has_tail ? sched_cache_tail(count) : 0)});
}

static struct work_plan equal_parts(const struct team_thread *self)
{
    return (struct work_plan){.share = {.weight = SCHED_FULL_WEIGHT,
                                        .total = (uint64_t)self->size * SCHED_FULL_WEIGHT,
                                        .rank = self->number,
                                        .takers = self->size}};
}

static void begin_measured(struct team_thread *self, struct work_member *member, struct work_lease *lease)
{
    uint64_t earlier_fault_ns = base_span ? read_meters().fault_ns : 0;
    struct work_execution *execution = work_execution_join(self, member->key);
    member->execution = execution;
    if (execution->mode == SCHED_PROBE) {
        prepare_pool(self);
        member->stage = WORK_PROBE;
        member->range.begin = execution->probe_size * self->number;
        member->range.end = member->range.begin + execution->probe_size;
        member->counting = execution->history->counts_events && self->number == 0 && topo_counters_start();
    } else {
        member->plan = plan_of(self, execution);
        lease->plan = member->plan;
        lease->left = execution->lease;
        follow_plan_throughout(self, member);
    }
    /* Last, so that the faults on our own shared pages are not the loop's. */
    member->start = read_meters();
    member->start.setup_ns = advance(earlier_fault_ns, member->start.fault_ns);
}

void work_hetprobe_begin(struct team_thread *self, const void *key)
{
    uint64_t count = self->loop.count;
    struct work_lease *lease = work_member_lease(self);
    struct work_member *member = self->loop.hetprobe;
    member->key = key;
    member->execution = NULL;
    member->iterations = 0;
    if (self->size == 1 || count < 2 * (uint64_t)self->size || count >= WORK_DECIDED) {
        member->plan = equal_parts(self);
    } else if (lease->left > 0) {
        lease->left--;
        member->plan = lease->plan;
    } else {
        begin_measured(self, member, lease);
        return;
    }
    follow_plan_throughout(self, member);
}

static void report_probe(const struct team_thread *self, struct work_member *member)
{
    struct sched_sample probe = measure(member);
    if (member->counting) {
        struct topo_counts counts = topo_counters_stop();
        probe.misses = counts.misses;
        probe.instructions = counts.instructions;
    }
    double iteration_ns = (double)sched_sample_work_ns(&probe) / (double)probe.iterations;
    member->plan.chunk = pool_grain(self, member->execution, iteration_ns);
    work_execution_probed(member->execution, self, &probe);
    member->stage = WORK_EARLY;
}

/* False when the decision is out, or nothing is left. The chunks are small, since the decision may be to keep
 * this node out of the loop. */
static bool take_early(struct team_thread *self, struct work_member *member, struct sched_range *range)
{
    struct work_execution *execution = member->execution;
    uint64_t count = self->loop.count;
    uint64_t grain = member->plan.chunk;
    /* These acquire the decision from publish_split. */
    uint64_t cursor = atomic_load_explicit(&execution->cursor, memory_order_acquire);
    while (cursor < count) {
        uint64_t size = BASE_MIN(sched_pool_chunk(count - cursor, self->size, 1), execution->probe_size / 4);
        *range = sched_range_from(cursor, BASE_MAX(size, grain), count);
        if (atomic_compare_exchange_weak_explicit(&execution->cursor, &cursor, range->end,
                                                  memory_order_acquire, memory_order_acquire))
            return true;
    }
    member->stage = WORK_END;
    if (cursor == WORK_DECIDED) {
        member->plan = plan_of(self, execution);
        follow_plan(self, member, execution->split);
    }
    return false;
}

static bool take_part(const struct team_thread *self, struct work_member *member, struct sched_range *range)
{
    *range = sched_share_part(&member->plan.share, member->range);
    member->stage = WORK_END;
    if (member->range.end < self->loop.count) {
        member->range = (struct sched_range){member->range.end, self->loop.count};
        member->stage = WORK_POOL;
    }
    return range->begin < range->end;
}

static bool take_turn(struct work_member *member, struct sched_range *range)
{
    const struct work_plan *plan = &member->plan;
    if (!sched_static_chunk(sched_range_size(member->range), plan->chunk, plan->share.takers,
                            plan->share.rank, member->round++, range)) {
        member->stage = WORK_END;
        return false;
    }
    *range = (struct sched_range){member->range.begin + range->begin, member->range.begin + range->end};
    return true;
}

static bool take_from_pool(const struct team_thread *self, struct work_member *member,
                           struct sched_range *range)
{
    const struct work_plan *plan = &member->plan;
    _Atomic uint64_t *cursor = &self->loop.slot->tickets;
    uint64_t all = sched_range_size(member->range);
    uint64_t taken = atomic_load_explicit(cursor, memory_order_relaxed);
    while (taken < all) {
        uint64_t size = plan->division == WORK_EQUAL_CHUNKS
                            ? plan->chunk
                            : sched_pool_chunk(all - taken, plan->share.takers, plan->chunk);
        *range = sched_range_from(member->range.begin + taken, size, member->range.end);
        if (atomic_compare_exchange_weak_explicit(cursor, &taken, taken + sched_range_size(*range),
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    }
    member->stage = WORK_END;
    return false;
}

/* A message for each chunk costs less than passing the cursor's page to and fro. But the origin's tickets
 * serve one loop at a time, so every member has to see them run out. */
static bool draws_tickets(const struct team_thread *self, const struct work_plan *plan)
{
    return self->loop.source == WORK_FROM_ORIGIN && plan->share.takers == self->size &&
           plan->division != WORK_EQUAL_CHUNKS;
}

static bool take_by_ticket(struct team_thread *self, struct work_member *member, struct sched_range *range)
{
    struct sched_range pool = member->range;
    if (pool.begin == pool.end ||
        !sched_guided_chunk(&member->guide, sched_range_size(pool), member->plan.chunk,
                            SCHED_POOL_FINENESS * self->size, work_tickets_draw(self), range)) {
        member->stage = WORK_END;
        return false;
    }
    *range = (struct sched_range){pool.begin + range->begin, pool.begin + range->end};
    return true;
}

static void finish(const struct team_thread *self, const struct work_member *member)
{
    if (member->execution) {
        struct sched_sample whole = measure(member);
        work_execution_finished(member->execution, self, &whole);
    }
    if (BASE_UNLIKELY(team_stats_on) && self->function)
        team_stats_loop_ran(team_stats_loop(self->function, member->key),
                            topo_domains()->items[team_domain(self)].node, member->iterations,
                            self->number == 0);
}

/* Either gives a chunk, or moves on to a later stage. */
static bool step(struct team_thread *self, struct work_member *member, struct sched_range *range)
{
    switch (member->stage) {
    case WORK_PROBE:
        *range = member->range;
        member->stage = WORK_REPORT;
        return true;
    case WORK_REPORT:
        report_probe(self, member);
        return false;
    case WORK_EARLY:
        return take_early(self, member, range);
    case WORK_PART:
        return take_part(self, member, range);
    case WORK_TURNS:
        return take_turn(member, range);
    default:
        return draws_tickets(self, &member->plan) ? take_by_ticket(self, member, range)
                                                  : take_from_pool(self, member, range);
    }
}

bool work_hetprobe_next(struct team_thread *self, struct sched_range *range)
{
    struct work_member *member = self->loop.hetprobe;
    while (member->stage != WORK_END)
        if (step(self, member, range)) {
            member->iterations += sched_range_size(*range);
            return true;
        }
    finish(self, member);
    return false;
}
