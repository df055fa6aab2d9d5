#include "work/loop.h"

#include "base/span.h"
#include "settings/settings.h"
#include "team/layout.h"
#include "topo/topo.h"
#include "work/steal.h"
#include "work/tickets.h"
#include "work/trial.h"

/* With fewer tickets for each member, batches gain nothing. */
#define MIN_BATCHED 16

static void use_counter(struct team_thread *self)
{
    struct team_loop *loop = &self->loop;
    loop->guide = (struct sched_guided_cursor){0};
    work_tickets_begin(self);
    bool counted = !loop->guided && !loop->ordered && loop->source == WORK_FROM_SLOT;
    loop->method = counted ? WORK_COUNTED : WORK_TICKETS;
}

/* A member's chunks would not rise if it had to steal, and one that cancels leaves its tickets behind. */
static bool may_leave_order(const struct team_thread *self)
{
    return self->size > 1 && !self->loop.monotonic && !self->team->cancellable;
}

/* For a dynamic loop whose chunks may start out of order. WORK_COUNTED if that gains nothing. */
static enum work_method quickest_method(const struct team_thread *self, uint64_t tickets)
{
    if (tickets < MIN_BATCHED * (uint64_t)self->size)
        return WORK_COUNTED;
    if (self->layout->group_count > 1)
        return WORK_POOLED;
    return base_span ? WORK_COUNTED : WORK_STASHED;
}

static void use_dynamic(struct team_thread *self, bool in_order)
{
    struct team_loop *loop = &self->loop;
    uint64_t tickets = in_order ? 0 : sched_dynamic_tickets(loop->count, loop->chunk);
    enum work_method method = in_order ? WORK_COUNTED : quickest_method(self, tickets);
    use_counter(self);
    if (method == WORK_STASHED)
        work_stash_begin(self, tickets);
    if (method != WORK_COUNTED)
        loop->method = method;
}

static void use_verdict(struct team_thread *self, bool in_order)
{
    if (self->loop.is_hetprobe) {
        self->loop.method = WORK_HETPROBE;
        work_hetprobe_begin(self, in_order);
    } else {
        use_dynamic(self, in_order);
    }
}

static void use_after_trial(struct team_thread *self)
{
    struct team_loop *loop = &self->loop;
    loop->record = work_record_find(self);
    if (!loop->record->has_passed && work_trial_begin(self))
        loop->method = WORK_TRIAL;
    else
        use_verdict(self, !loop->record->has_passed);
}

static void use(struct team_thread *self, unsigned kind, uint64_t chunk)
{
    struct team_loop *loop = &self->loop;
    if (kind != SETTINGS_DYNAMIC && kind != SETTINGS_GUIDED) {
        loop->chunk = kind == SETTINGS_STATIC ? chunk : 0;
        loop->method = loop->chunk ? WORK_CYCLIC : WORK_BLOCK;
        return;
    }
    loop->chunk = BASE_MAX(chunk, 1);
    loop->guided = kind == SETTINGS_GUIDED;
    if (!loop->guided && may_leave_order(self) &&
        quickest_method(self, sched_dynamic_tickets(loop->count, loop->chunk)) != WORK_COUNTED)
        use_after_trial(self);
    else
        use_counter(self);
}

/* Whoever names or tunes the schedule has asked for blocks, as with schedule(static). */
static bool is_hetprobe_asked_for(void)
{
    const struct settings *settings = settings_get();
    return settings->schedule.kind == SETTINGS_HETPROBE || settings->fault_period_us >= 0 ||
           topo_domains()->speeds_given;
}

static void use_hetprobe(struct team_thread *self, uint64_t chunk)
{
    struct team_loop *loop = &self->loop;
    loop->chunk = BASE_MAX(chunk, 1);
    loop->is_hetprobe = true;
    loop->iterations = 0;
    if (!may_leave_order(self)) {
        use_verdict(self, true);
    } else if (is_hetprobe_asked_for()) {
        loop->record = work_record_find(self);
        use_verdict(self, false);
    } else {
        use_after_trial(self);
    }
}

static void reset(struct team_loop *loop, uint64_t count, enum work_order order)
{
    loop->count = count;
    loop->slot = NULL;
    loop->doacross = NULL;
    loop->round = 0;
    loop->is_hetprobe = false;
    loop->order.left = 0;
    loop->ordered = order == WORK_ORDERED;
    loop->monotonic = order != WORK_ANY_ORDER;
}

static bool is_sequenced(enum work_order order)
{
    return order == WORK_ORDERED || order == WORK_DOACROSS;
}

static void use_runtime_schedule(struct team_thread *self, const struct work_schedule *request)
{
    struct settings_schedule schedule = team_icvs(self)->schedule;
    if (schedule.kind == SETTINGS_HETPROBE && is_sequenced(request->order)) {
        schedule = settings_get()->fallback_schedule;
        if (!schedule.kind)
            schedule.kind = SETTINGS_DYNAMIC;
    }
    uint64_t chunk = (uint64_t)BASE_MAX(schedule.chunk, 0);
    self->loop.monotonic |= schedule.monotonic != 0;
    if (schedule.kind == SETTINGS_HETPROBE)
        use_hetprobe(self, chunk);
    else
        use(self, schedule.kind, chunk);
}

void work_loop_begin(struct team_thread *self, uint64_t count, const struct work_schedule *schedule)
{
    reset(&self->loop, count, schedule->order);
    self->loop.key = schedule->key;
    if (schedule->kind == WORK_RUNTIME)
        use_runtime_schedule(self, schedule);
    else
        use(self, schedule->kind, schedule->chunk);
    if (schedule->weighted && self->loop.method == WORK_BLOCK && work_loop_is_weighted(self, count))
        self->loop.method = WORK_WEIGHTED;
    if (self->loop.ordered) {
        work_loop_slot(self);
        work_ordered_begin(self);
    }
}

void work_sections_begin(struct team_thread *self, uint64_t count)
{
    reset(&self->loop, count, WORK_MONOTONIC);
    use(self, SETTINGS_DYNAMIC, 1);
}

static const struct work_steal_rules stealing_batches = {0};

/* `ticket` is UINT64_MAX if the counter has run out. */
static bool chunk_or_steal(struct team_thread *self, uint64_t ticket, struct sched_range *range)
{
    struct team_loop *loop = &self->loop;
    if (ticket == UINT64_MAX) {
        if (loop->method != WORK_STEALING)
            work_steal_begin(self, &stealing_batches);
        loop->method = WORK_STEALING;
        ticket = work_steal_next(self, &stealing_batches);
    }
    return sched_dynamic_chunk(loop->count, loop->chunk, ticket, range);
}

static bool next_chunk(struct team_thread *self, struct sched_range *range)
{
    struct team_loop *loop = &self->loop;
    switch (loop->method) {
    case WORK_COUNTED:
        return false;
    case WORK_STASHED:
        return chunk_or_steal(self, work_stash_draw(self), range);
    case WORK_POOLED:
        return chunk_or_steal(self, work_tickets_draw_pooled(self), range);
    case WORK_STEALING:
        return chunk_or_steal(self, UINT64_MAX, range);
    case WORK_BLOCK:
        if (loop->round++ > 0)
            return false;
        *range = sched_static_block(loop->count, self->size, self->number);
        return range->begin < range->end;
    case WORK_WEIGHTED:
        *range = work_loop_weighted_block(self, loop->count, self->number);
        return loop->round++ == 0 && range->begin < range->end;
    case WORK_CYCLIC:
        return sched_static_chunk(loop->count, loop->chunk, self->size, self->number, loop->round++, range);
    case WORK_HETPROBE:
    case WORK_HETPROBE_LOWEST:
        return work_hetprobe_next(self, range);
    default:
        if (loop->guided)
            return sched_guided_chunk(&loop->guide, loop->count, loop->chunk, self->size,
                                      work_tickets_draw(self), range);
        return sched_dynamic_chunk(loop->count, loop->chunk, work_tickets_draw(self), range);
    }
}

bool work_loop_next_slowly(struct team_thread *self, struct sched_range *range)
{
    if (BASE_UNLIKELY(self->loop.method == WORK_TRIAL)) {
        if (work_trial_next(self, range))
            return true;
        use_verdict(self, !self->loop.record->has_passed);
        if (work_loop_next_quickly(self, range))
            return true;
    }
    if (!self->loop.ordered)
        return next_chunk(self, range);
    work_ordered_end_chunk(self);
    if (!next_chunk(self, range))
        return false;
    work_ordered_begin_chunk(self, *range);
    return true;
}
