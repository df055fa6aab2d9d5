/* One member's way through a HetProbe loop. */
#include "runtime/loop/hetprobe.h"

#include "common/base/clock.h"
#include "runtime/events/events.h"
#include "runtime/loop/arrival.h"
#include "runtime/loop/counter.h"
#include "runtime/loop/pool.h"
#include "runtime/loop/record.h"
#include "runtime/loop/state.h"
#include "runtime/loop/steal.h"
#include "runtime/policy/counters.h"
#include "runtime/topo/topo.h"

enum stage {
    WHOLE, /* in a team of one */
    IN_ORDER,
    PROBE,
    REPORT,
    EARLY,
    PLANNED,
    STEALING,
    ENDED,
};

static struct policy_sample read_meters(void)
{
    struct policy_sample now = {.busy_ns = base_clock_ns()};
    if (job_current)
        job_current->metrics.thread_faults(&now.faults, &now.fault_ns);
    return now;
}

/* A thread that has moved to another machine may find its meters behind. */
static uint64_t advance(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

/* Empty if others have run all of the member's tickets. */
static struct policy_sample measure(const struct loop_hetprobe *member)
{
    if (member->taken == 0)
        return (struct policy_sample){0};
    struct policy_sample now = read_meters();
    return (struct policy_sample){.iterations = member->taken,
                                  .busy_ns = advance(member->start.busy_ns, now.busy_ns),
                                  .faults = advance(member->start.faults, now.faults),
                                  .fault_ns = advance(member->start.fault_ns, now.fault_ns),
                                  .setup_ns = member->start.setup_ns};
}

/* The plan sets `split` aside for particular members. What follows goes in batches to whoever is free. */
static void follow_plan(struct team_thread *self, struct loop_range split)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    bool is_pooled = loop_plan_is_pooled(member->plan);
    member->split = split;
    member->rest = (struct loop_range){is_pooled ? split.begin : split.end, member->tickets};
    member->stage = PLANNED;
    if (is_pooled)
        loop_slot(self);
}

static void follow_plan_throughout(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    const struct loop_plan *plan = member->plan;
    if (plan->has_tail || loop_plan_is_pooled(plan))
        loop_counter_begin(self);
    else
        self->loop.sequence++;
    member->last_member = plan->last_member;
    uint64_t tail = plan->has_tail ? policy_cache_tail(member->tickets) : 0;
    follow_plan(self, (struct loop_range){0, member->tickets - tail});
}

static loop_refiller refill;

static struct loop_steal_rules rules_of(const struct team_thread *self)
{
    const struct loop_hetprobe *member = &loop_of(self)->probe;
    bool is_left_out = member->plan && member->plan->share.weight == 0;
    return (struct loop_steal_rules){refill, member->last_member, topo_domains()->speeds_given, is_left_out};
}

static void await_members(struct team_thread *self)
{
    struct loop_steal_rules rules = rules_of(self);
    if (!loop_arrival_await(self, loop_steal_patience_ns(self, &rules)))
        loop_of(self)->method = LOOP_HETPROBE_LOWEST;
}

static void begin_measured(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_record *record = loop_of(self)->record;
    uint64_t earlier_fault_ns = job_current ? read_meters().fault_ns : 0;
    struct loop_execution *execution = loop_execution_join(self, member->tickets);
    member->execution = execution;
    if (execution->mode == POLICY_PROBE) {
        loop_counter_begin(self);
        member->stage = PROBE;
        member->probe_size = execution->probe_size;
        member->plan = NULL;
    } else {
        loop_plan_follow(&record->plan, record->weights, self, execution, member->tickets);
        record->lease = execution->lease;
        follow_plan_throughout(self);
    }
    await_members(self);
    if (execution->mode == POLICY_PROBE)
        member->counting = execution->history->counts_events && self->number == 0 && policy_counters_start();
    /* Last, so that the faults on our own shared pages are not the loop's. */
    member->start = read_meters();
    member->start.setup_ns = advance(earlier_fault_ns, member->start.fault_ns);
}

void loop_hetprobe_begin(struct team_thread *self, bool in_order)
{
    struct loop *loop = loop_of(self);
    struct loop_hetprobe *member = &loop->probe;
    uint64_t tickets = loop_dynamic_chunks(loop->count, loop->chunk);
    *member = (struct loop_hetprobe){.tickets = tickets, .stage = WHOLE};
    if (self->size == 1 || tickets == 0)
        return;
    if (in_order || tickets >= LOOP_DECIDED) {
        member->stage = IN_ORDER;
        loop_counter_begin(self);
        return;
    }
    struct loop_record *record = loop->record;
    member->plan = &record->plan;
    if (tickets < 2 * (uint64_t)self->size) {
        record->lease = 0;
        loop_plan_equal_parts(&record->plan, self, tickets);
    } else if (record->lease > 0) {
        record->lease--;
    } else {
        begin_measured(self);
        return;
    }
    follow_plan_throughout(self);
    await_members(self);
}

/* Under the pool's lock. The loop's last ticket goes into no pool. */
static void fill(const struct team_thread *self, struct loop_pool *pool, struct loop_range tickets)
{
    uint64_t last = loop_of(self)->probe.tickets - 1;
    loop_pool_fill(pool, self->loop.sequence,
                   (struct loop_range){BASE_MIN(tickets.begin, last), BASE_MIN(tickets.end, last)});
}

/* Locks the pool and makes it the current loop's. False, and no lock, if it has moved on to a later one. */
static bool lock_pool(const struct team_thread *self, struct loop_pool *pool)
{
    sync_lock_acquire(&pool->refill);
    if (loop_pool_sequence(pool) > self->loop.sequence) {
        sync_lock_release(&pool->refill);
        return false;
    }
    if (loop_pool_sequence(pool) < self->loop.sequence) {
        atomic_store_explicit(&pool->served, LOOP_POOL_UNSERVED, memory_order_relaxed);
        pool->pieces = 0;
        pool->is_final = false;
        fill(self, pool, (struct loop_range){0});
    }
    return true;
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

/* A message for each batch costs less than passing the cursor's page to and fro. But the origin's tickets
 * serve one loop at a time, so every member has to see them run out. */
static bool draws_tickets(const struct team_thread *self, const struct loop_plan *plan)
{
    return loop_of(self)->source == LOOP_FROM_ORIGIN && plan->share.takers == self->size &&
           plan->division != LOOP_EQUAL_BATCHES;
}

static bool take_from_rest(struct team_thread *self, struct loop_range *batch)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_range *rest = &member->rest;
    if (rest->begin == rest->end)
        return false;
    bool found = draws_tickets(self, member->plan)
                     ? loop_guided_chunk(&member->guide, loop_range_size(*rest), member->plan->batch,
                                         POLICY_POOL_FINENESS * self->size, loop_counter_draw(self), batch)
                     : take_by_cursor(self, batch);
    if (found)
        *batch = (struct loop_range){rest->begin + batch->begin, rest->begin + batch->end};
    else
        rest->begin = rest->end;
    return found;
}

/* What a member runs next: its probe, then the pieces of its part, then batches. Without a plan the caller is
 * before its own probe, or has seen the early batches take the whole loop. */
static bool next_piece(struct team_thread *self, unsigned number, struct loop_pool *pool,
                       struct loop_range *piece)
{
    const struct loop_hetprobe *member = &loop_of(self)->probe;
    uint64_t probes = member->probe_size > 0;
    if (pool->pieces < probes) {
        *piece = loop_range_from(member->probe_size * number, member->probe_size, member->tickets);
        pool->pieces++;
        return true;
    }
    if (!member->plan)
        return false;
    struct policy_share share = loop_plan_share(member->plan, self, number);
    if (!loop_plan_piece(member->plan, &share, member->split, pool->pieces - probes, piece))
        return share.weight > 0 && take_from_rest(self, piece);
    pool->pieces++;
    pool->is_final = member->plan->division == LOOP_BY_WEIGHT && member->rest.begin == member->rest.end;
    return true;
}

static bool refill(struct team_thread *self, unsigned number)
{
    struct loop_pool *pool = loop_pool_of(self->team->members[number]);
    /* Without writing, which would take the page from a member on another node. */
    if (!loop_pool_is_empty(pool) && loop_pool_sequence(pool) == self->loop.sequence)
        return true;
    if (!lock_pool(self, pool))
        return false;
    bool has_tickets = !loop_pool_is_empty(pool);
    for (struct loop_range piece;
         !has_tickets && !pool->is_final && next_piece(self, number, pool, &piece);) {
        fill(self, pool, piece);
        has_tickets = !loop_pool_is_empty(pool);
    }
    sync_lock_release(&pool->refill);
    return has_tickets;
}

static void report_probe(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct policy_sample probe = measure(member);
    if (member->counting) {
        struct policy_counts counts = policy_counters_stop();
        probe.misses = counts.misses;
        probe.instructions = counts.instructions;
    }
    member->early_batch = policy_pool_grain(member->tickets, self->size, loop_sample_chunk_ns(&probe),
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
    while (cursor < member->tickets) {
        uint64_t size =
            BASE_MIN(policy_pool_chunk(member->tickets - cursor, self->size, 1), member->probe_size / 4);
        struct loop_range batch =
            loop_range_from(cursor, BASE_MAX(size, member->early_batch), member->tickets);
        if (atomic_compare_exchange_weak(&execution->cursor, &cursor, batch.end)) {
            fill(self, loop_pool_of(self), batch);
            return 0;
        }
    }
    return cursor;
}

static void take_early(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    struct loop_record *record = loop_of(self)->record;
    sync_lock_acquire(&loop_pool_of(self)->refill);
    uint64_t cursor = fill_early(self);
    sync_lock_release(&loop_pool_of(self)->refill);
    if (cursor == 0)
        return;
    member->stage = PLANNED;
    if (cursor == LOOP_DECIDED) {
        loop_plan_follow(&record->plan, record->weights, self, member->execution, member->tickets);
        member->plan = &record->plan;
        follow_plan(self, member->execution->split);
    }
}

static void begin_stealing(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    if (member->execution) {
        struct policy_sample whole = measure(member);
        loop_execution_finished(member->execution, self, &whole);
    }
    struct loop_steal_rules rules = rules_of(self);
    loop_steal_begin(self, &rules);
    member->stage = STEALING;
}

/* Refills the member's pool, or moves on to a later stage. */
static void step(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    switch (member->stage) {
    case PROBE:
        refill(self, self->number);
        member->stage = REPORT;
        break;
    case REPORT:
        report_probe(self);
        member->stage = EARLY;
        break;
    case EARLY:
        take_early(self);
        break;
    default:
        if (!refill(self, self->number))
            begin_stealing(self);
    }
}

static bool take_own(struct team_thread *self, uint64_t *ticket)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    if (!loop_pool_serve(loop_pool_of(self), self->loop.sequence, ticket))
        return false;
    member->taken++;
    if (BASE_UNLIKELY(loop_pool_is_empty(loop_pool_of(self))) && member->stage == PLANNED &&
        member->rest.begin == member->rest.end) {
        struct loop_steal_rules rules = rules_of(self);
        loop_steal_report_early(self, &rules);
    }
    return true;
}

static uint64_t peek(const struct team_thread *self, struct loop_pool *pool)
{
    sync_lock_acquire(&pool->refill);
    uint64_t ticket = loop_pool_peek(pool, self->loop.sequence);
    sync_lock_release(&pool->refill);
    return ticket;
}

/* The lowest ticket that is set aside for a member, or UINT64_MAX. Others may take from its pool meanwhile.
 */
static uint64_t lowest_ticket(struct team_thread *self, unsigned number)
{
    for (;;) {
        uint64_t ticket = peek(self, loop_pool_of(self->team->members[number]));
        if (ticket != UINT64_MAX)
            return ticket;
        if (number != self->number ? !refill(self, number) : loop_of(self)->probe.stage == STEALING)
            return UINT64_MAX;
        if (number == self->number)
            step(self);
    }
}

/* Chooses among the caller's pool and those of absent members. False if the absent have no tickets. */
static bool find_lowest(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    uint64_t least = lowest_ticket(self, self->number);
    member->lowest = loop_pool_of(self);
    member->bound = UINT64_MAX;
    for (unsigned number = 0; number < self->size; number++) {
        struct loop_pool *pool = loop_pool_of(self->team->members[number]);
        uint64_t ticket = loop_has_arrived(self, pool) ? UINT64_MAX : lowest_ticket(self, number);
        member->bound = BASE_MIN(member->bound, BASE_MAX(ticket, least));
        if (ticket < least) {
            least = ticket;
            member->lowest = pool;
        }
    }
    return member->lowest != loop_pool_of(self) || member->bound != UINT64_MAX;
}

/* A member that has arrived only ever runs a chunk below those that it holds. So if the absent members'
 * tickets are not passed over either, the loop's lowest chunk always has a thread, and a chunk may wait for
 * any earlier one. False once no absent member has tickets. */
static bool take_lowest(struct team_thread *self, uint64_t *ticket)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    do {
        struct loop_pool *pool = member->lowest;
        bool is_own = pool == loop_pool_of(self);
        if (pool && (is_own || !loop_has_arrived(self, pool)) &&
            loop_pool_take_sparing(pool, self->loop.sequence, 0, member->bound, ticket)) {
            atomic_store_explicit(&pool->served, *ticket, memory_order_relaxed);
            member->taken += is_own;
            return true;
        }
    } while (find_lowest(self));
    loop_of(self)->method = LOOP_HETPROBE;
    return false;
}

static uint64_t draw(struct team_thread *self)
{
    struct loop_hetprobe *member = &loop_of(self)->probe;
    if (member->stage == IN_ORDER)
        return loop_counter_draw(self);
    for (uint64_t ticket; member->stage != STEALING;) {
        step(self);
        if (take_own(self, &ticket))
            return ticket;
    }
    struct loop_steal_rules rules = rules_of(self);
    return loop_steal_next(self, &rules);
}

static bool next_chunk(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    if (BASE_UNLIKELY(loop->probe.stage == WHOLE || loop->probe.stage == ENDED)) {
        *range = (struct loop_range){0, loop->probe.stage == WHOLE ? loop->count : 0};
        loop->probe.stage = ENDED;
        return range->end > 0;
    }
    uint64_t ticket;
    if (!(loop->method == LOOP_HETPROBE_LOWEST && take_lowest(self, &ticket)) && !take_own(self, &ticket))
        ticket = draw(self);
    return loop_dynamic_chunk(loop->count, loop->chunk, ticket, range);
}

bool loop_hetprobe_next(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    if (next_chunk(self, range)) {
        loop->iterations += loop_range_size(*range);
        return true;
    }
    events_emit(EVENTS_LOOP_END, self, loop->key, &(union events_detail){.iterations = loop->iterations});
    return false;
}
