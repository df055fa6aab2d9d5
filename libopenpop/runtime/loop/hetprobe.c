#include "runtime/loop/hetprobe.h"

#include "common/base/caller.h"
#include "common/base/clock.h"
#include "runtime/loop/arrival.h"
#include "runtime/loop/counter.h"
#include "runtime/loop/pool.h"
#include "runtime/loop/record.h"
#include "runtime/loop/steal.h"
#include "runtime/policy/counters.h"
#include "runtime/policy/governor.h"
#include "runtime/topo/topo.h"

/* A probing execution goes through all of these (see loop/hetprobe_execution.h). Others begin at PLANNED. */
enum stage {
    BEFORE_PROBE,
    IN_PROBE,
    EARLY_BATCHES,
    PLANNED,
};

static struct policy_sample read_meters(void)
{
    struct policy_sample now = {.busy_ns = base_clock_ns()};
    if (job_current)
        job_current->metrics.thread_faults(&now.faults, &now.fault_ns);
    return now;
}

/* After a move to another machine, the clock and the counters may be lower than before. */
static uint64_t advance(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static uint64_t chunks_of(const struct team_thread *self)
{
    return loop_of(self)->dispenser.last + 1;
}

/* A sample counts chunks as its iterations. It is empty if others have run all of the member's chunks. */
static struct policy_sample measure(const struct team_thread *self)
{
    const struct loop *loop = loop_of(self);
    const struct policy_sample *start = &loop->probe.start;
    uint64_t chunks = loop->iterations / loop->chunk - start->iterations;
    if (chunks == 0)
        return (struct policy_sample){0};
    struct policy_sample now = read_meters();
    return (struct policy_sample){.iterations = chunks,
                                  .busy_ns = advance(start->busy_ns, now.busy_ns),
                                  .faults = advance(start->faults, now.faults),
                                  .fault_ns = advance(start->fault_ns, now.fault_ns),
                                  .setup_ns = start->setup_ns};
}

/* The plan pre-assigns `split` to the members. What follows it goes in batches to whichever member is
 * free. */
static void follow_plan(struct team_thread *self, struct loop_range split)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    bool is_pooled = loop_plan_is_pooled(member->plan);
    member->split = split;
    member->rest = (struct loop_range){is_pooled ? split.begin : split.end, chunks_of(self)};
    member->stage = PLANNED;
    loop_of(self)->dispenser.is_left_out = member->plan->share.weight == 0;
    if (is_pooled)
        loop_slot(self);
}

static void follow_plan_throughout(struct team_thread *self)
{
    const struct loop_plan *plan = loop_of(self)->probe.plan;
    if (plan->has_tail || loop_plan_is_pooled(plan))
        loop_counter_begin(self);
    else
        self->loop.sequence++;
    loop_of(self)->dispenser.last_member = plan->last_member;
    uint64_t tail = plan->has_tail ? policy_cache_tail(chunks_of(self)) : 0;
    follow_plan(self, (struct loop_range){0, chunks_of(self) - tail});
}

static void await_members(struct team_thread *self)
{
    if (!loop_arrival_await(self))
        loop_of(self)->method = LOOP_LOWEST_FIRST;
}

static void begin_measured(struct team_thread *self)
{
    BASE_CALLER_KEEP_FP;
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_record *record = loop_of(self)->record;
    uint64_t earlier_fault_ns = job_current ? read_meters().fault_ns : 0;
    struct loop_execution *execution = loop_execution_join(self, chunks_of(self));
    member->execution = execution;
    if (execution->mode == POLICY_PROBE) {
        loop_counter_begin(self);
        member->stage = BEFORE_PROBE;
        member->probe_size = execution->probe_size;
        member->plan = NULL;
    } else {
        loop_plan_follow(&record->plan, record->weights, self, execution, chunks_of(self));
        record->lease = execution->lease;
        follow_plan_throughout(self);
    }
    await_members(self);
    if (execution->mode == POLICY_PROBE)
        member->counts_events =
            execution->history->counts_events && self->number == 0 && policy_counters_start();
    /* This comes last, so that faults on the runtime's own pages are not charged to the loop. */
    member->start = read_meters();
    member->start.iterations = loop_of(self)->iterations / loop_of(self)->chunk;
    member->start.setup_ns = advance(earlier_fault_ns, member->start.fault_ns);
}

static bool take_by_cursor(const struct team_thread *self, struct loop_range *batch)
{
    const struct loop_hetprobe *member = &loop_of(self)->probe;
    const struct loop_plan *plan = member->plan;
    _Atomic uint64_t *cursor = &loop_shared(loop_of(self))->counter;
    uint64_t all = loop_range_size(member->rest);
    for (uint64_t taken = atomic_load(cursor); taken < all;) {
        uint64_t size = plan->division == LOOP_EQUAL_BATCHES
                            ? plan->batch
                            : policy_pool_chunk(all - taken, plan->share.takers, plan->batch);
        *batch = loop_range_from(taken, size, all);
        if (atomic_compare_exchange_weak(cursor, &taken, batch->end))
            return true;
    }
    return false;
}

/* A message for each batch costs less than moving the cursor's page back and forth. But the origin counts
 * for one loop at a time, so this works only if every member sees the counter run out. */
static bool uses_origin_counter(const struct team_thread *self, const struct loop_plan *plan)
{
    return loop_of(self)->counts_at_origin && plan->share.takers == self->size &&
           plan->division != LOOP_EQUAL_BATCHES;
}

static bool take_from_rest(struct team_thread *self, struct loop_range *batch)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_range *rest = &member->rest;
    if (rest->begin == rest->end)
        return false;
    bool found = uses_origin_counter(self, member->plan)
                     ? loop_guided_chunk(&loop_of(self)->guide, loop_range_size(*rest), member->plan->batch,
                                         POLICY_POOL_FINENESS * self->size, loop_counter_draw(self, 1), batch)
                     : take_by_cursor(self, batch);
    if (found)
        *batch = (struct loop_range){rest->begin + batch->begin, rest->begin + batch->end};
    else
        rest->begin = rest->end;
    return found;
}

/* A member's pool gets its probe, then the pieces of its part, and then batches of the rest. A caller
 * without a plan either has not run its own probe yet, or has seen the early batches use up the loop. */
static bool supply(struct team_thread *self, unsigned number, struct loop_pool *pool,
                   struct loop_range *piece)
{
    const struct loop_hetprobe *member = &loop_of(self)->probe;
    uint64_t probes = member->probe_size > 0;
    if (pool->batches < probes) {
        *piece = loop_range_from(member->probe_size * number, member->probe_size, chunks_of(self));
        pool->batches++;
        return true;
    }
    if (!member->plan)
        return false;
    struct policy_share share = loop_plan_share(member->plan, self, number);
    if (!loop_plan_piece(member->plan, &share, member->split, pool->batches - probes, piece))
        return share.weight > 0 && take_from_rest(self, piece);
    pool->batches++;
    pool->is_final = member->plan->division == LOOP_BY_WEIGHT && member->rest.begin == member->rest.end;
    return true;
}

static void report_probe(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct policy_sample probe = measure(self);
    if (member->counts_events) {
        struct policy_counts counts = policy_counters_stop();
        probe.misses = counts.misses;
        probe.instructions = counts.instructions;
        policy_governor_add_counts(counts);
    }
    member->early_batch = policy_pool_grain(chunks_of(self), self->size, loop_sample_chunk_ns(&probe),
                                            policy_overhead_ns(&member->execution->history->machine));
    loop_execution_probed(member->execution, self, &probe);
}

/* Returns the cursor if the decision is out or nothing is left, and otherwise 0. The batches are small, since
 * the decision may be to keep this node out of the loop. */
static uint64_t fill_early(struct team_thread *self)
{
    const struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_execution *execution = member->execution;
    uint64_t cursor = atomic_load(&execution->cursor); /* acquires the decision from publish_split */
    while (cursor < chunks_of(self)) {
        uint64_t size =
            BASE_MIN(policy_pool_chunk(chunks_of(self) - cursor, self->size, 1), member->probe_size / 4);
        struct loop_range batch =
            loop_range_from(cursor, BASE_MAX(size, member->early_batch), chunks_of(self));
        if (atomic_compare_exchange_weak(&execution->cursor, &cursor, batch.end)) {
            loop_pool_fill(self, loop_of(self)->dispenser.pool, batch);
            return 0;
        }
    }
    return cursor;
}

static void take_early(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_record *record = loop_of(self)->record;
    sync_lock_acquire(&loop_of(self)->dispenser.pool->lock);
    uint64_t cursor = fill_early(self);
    sync_lock_release(&loop_of(self)->dispenser.pool->lock);
    if (cursor == 0)
        return;
    member->stage = PLANNED;
    if (cursor == LOOP_DECIDED) {
        loop_plan_follow(&record->plan, record->weights, self, member->execution, chunks_of(self));
        member->plan = &record->plan;
        follow_plan(self, member->execution->split);
    }
}

static void begin_stealing(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    if (member->execution) {
        struct policy_sample whole = measure(self);
        loop_execution_finished(member->execution, self, &whole);
    }
    loop_steal_begin(self);
}

/* Refills the member's pool, or moves on to a later stage. */
static void step(struct team_thread *self)
{
    BASE_CALLER_KEEP_FP;
    struct loop_hetprobe *member = &loop_of(self)->probe;
    switch (member->stage) {
    case BEFORE_PROBE:
        loop_pool_refill(self, self->number);
        member->stage = IN_PROBE;
        break;
    case IN_PROBE:
        report_probe(self);
        member->stage = EARLY_BATCHES;
        break;
    case EARLY_BATCHES:
        take_early(self);
        break;
    default:
        if (!loop_pool_refill(self, self->number))
            begin_stealing(self);
    }
}

static bool take_own(struct team_thread *self, uint64_t *index)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_pool *pool = loop_of(self)->dispenser.pool;
    if (!loop_pool_serve(self, pool, index))
        return false;
    if (!loop_pool_has_chunks(self, pool) && member->stage == PLANNED &&
        member->rest.begin == member->rest.end)
        loop_steal_report_early(self);
    return true;
}

/* The lowest chunk that is pre-assigned to a member, or LOOP_NO_CHUNK. Others may take it meanwhile. */
static uint64_t lowest_chunk(struct team_thread *self, unsigned number)
{
    for (;;) {
        uint64_t index = loop_pool_peek(self, loop_pool_of(self, number));
        if (index != LOOP_NO_CHUNK)
            return index;
        if (number != self->number ? !loop_pool_refill(self, number) : loop_of(self)->dispenser.is_stealing)
            return LOOP_NO_CHUNK;
        if (number == self->number)
            step(self);
    }
}

/* Finds the lowest chunk in the caller's pool and those of absent members. False if the absent have none. */
static bool find_lowest(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    uint64_t least = lowest_chunk(self, self->number);
    member->lowest = loop_of(self)->dispenser.pool;
    member->bound = LOOP_NO_CHUNK;
    for (unsigned number = 0; number < self->size; number++) {
        struct loop_pool *pool = loop_pool_of(self, number);
        uint64_t index = loop_has_arrived(self, pool) ? LOOP_NO_CHUNK : lowest_chunk(self, number);
        member->bound = BASE_MIN(member->bound, BASE_MAX(index, least));
        if (index < least) {
            least = index;
            member->lowest = pool;
        }
    }
    return member->lowest != loop_of(self)->dispenser.pool || member->bound != LOOP_NO_CHUNK;
}

/* Takes the lowest chunk among the caller's and those of absent members, so that the loop's lowest chunk
 * always has a thread. False once no absent member has chunks. */
static bool take_lowest(struct team_thread *self, uint64_t *index)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    do {
        struct loop_pool *pool = member->lowest;
        if (pool && (pool == loop_of(self)->dispenser.pool || !loop_has_arrived(self, pool)) &&
            loop_pool_serve_if(self, pool, 0, member->bound, index))
            return true;
    } while (find_lowest(self));
    loop_of(self)->method = LOOP_DISPENSED;
    return false;
}

void loop_hetprobe_begin(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    struct loop_record *record = loop->record;
    uint64_t chunks = loop_dynamic_chunks(loop->count, loop->chunk);
    loop->probe = (struct loop_hetprobe){.plan = &record->plan};
    /* The last chunk of a pool goes through take_own. */
    loop->dispenser = (struct loop_dispenser){.supply = supply,
                                              .pool = loop_pool_of(self, self->number),
                                              .spared = 1,
                                              .last = chunks - 1,
                                              .is_preassigned = true,
                                              .is_patient = topo_domains()->speeds_given};
    if (chunks < 2 * (uint64_t)self->size) {
        record->lease = 0;
        loop_plan_equal_parts(&record->plan, self, chunks);
    } else if (record->lease > 0) {
        record->lease--;
    } else {
        begin_measured(self);
        return;
    }
    follow_plan_throughout(self);
    await_members(self);
}

uint64_t loop_hetprobe_draw(struct team_thread *self)
{
    uint64_t index;
    if (loop_of(self)->method == LOOP_LOWEST_FIRST && take_lowest(self, &index))
        return index;
    while (!loop_of(self)->dispenser.is_stealing) {
        if (take_own(self, &index))
            return index;
        step(self);
    }
    return loop_steal_next(self);
}
