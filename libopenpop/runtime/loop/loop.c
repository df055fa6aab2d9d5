#include "runtime/loop/loop.h"

#include "common/job/job.h"
#include "runtime/loop/counter.h"
#include "runtime/loop/steal.h"
#include "runtime/loop/trial.h"
#include "runtime/settings/settings.h"
#include "runtime/team/layout.h"
#include "runtime/topo/topo.h"

/* With fewer tickets for each member, batches gain nothing. */
#define MIN_BATCHED 16

static void use_counter(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    loop->guide = (struct loop_guided_cursor){0};
    loop_counter_begin(self);
    bool counted = !loop->guided && !loop->ordered && loop->source == LOOP_FROM_SLOT;
    loop->method = counted ? LOOP_COUNTED : LOOP_CHUNK_INDICES;
}

/* A member's chunks would not rise if it had to steal, and one that cancels leaves its tickets behind. */
static bool may_leave_order(const struct team_thread *self)
{
    return self->size > 1 && !loop_of(self)->monotonic && !self->team->cancellable;
}

/* For a dynamic loop whose chunks may start out of order. LOOP_COUNTED if that gains nothing. */
static enum loop_method quickest_method(const struct team_thread *self, uint64_t tickets)
{
    if (tickets < MIN_BATCHED * (uint64_t)self->size)
        return LOOP_COUNTED;
    if (self->layout->group_count > 1)
        return LOOP_POOLED;
    return job_current ? LOOP_COUNTED : LOOP_BATCHED;
}

static void use_dynamic(struct team_thread *self, bool in_order)
{
    struct loop *loop = loop_of(self);
    uint64_t tickets = in_order ? 0 : loop_dynamic_chunks(loop->count, loop->chunk);
    enum loop_method method = in_order ? LOOP_COUNTED : quickest_method(self, tickets);
    use_counter(self);
    if (method == LOOP_BATCHED)
        loop_local_batch_begin(self, tickets);
    if (method != LOOP_COUNTED)
        loop->method = method;
}

static void use_verdict(struct team_thread *self, bool in_order)
{
    if (loop_of(self)->is_hetprobe) {
        loop_of(self)->method = LOOP_HETPROBE;
        loop_hetprobe_begin(self, in_order);
    } else {
        use_dynamic(self, in_order);
    }
}

static void use_after_trial(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    loop->record = loop_record_find(self);
    if (!loop->record->has_passed && loop_trial_begin(self))
        loop->method = LOOP_TRIAL;
    else
        use_verdict(self, !loop->record->has_passed);
}

static void use(struct team_thread *self, unsigned kind, uint64_t chunk)
{
    struct loop *loop = loop_of(self);
    if (kind != SETTINGS_DYNAMIC && kind != SETTINGS_GUIDED) {
        loop->chunk = kind == SETTINGS_STATIC ? chunk : 0;
        loop->method = loop->chunk ? LOOP_CYCLIC : LOOP_BLOCK;
        return;
    }
    loop->chunk = BASE_MAX(chunk, 1);
    loop->guided = kind == SETTINGS_GUIDED;
    if (!loop->guided && may_leave_order(self) &&
        quickest_method(self, loop_dynamic_chunks(loop->count, loop->chunk)) != LOOP_COUNTED)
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
    struct loop *loop = loop_of(self);
    loop->chunk = BASE_MAX(chunk, 1);
    loop->is_hetprobe = true;
    loop->iterations = 0;
    if (!may_leave_order(self)) {
        use_verdict(self, true);
    } else if (is_hetprobe_asked_for()) {
        loop->record = loop_record_find(self);
        use_verdict(self, false);
    } else {
        use_after_trial(self);
    }
}

static void reset(struct loop *loop, uint64_t count, enum loop_order order)
{
    loop->count = count;
    loop->slot = NULL;
    loop->doacross = NULL;
    loop->round = 0;
    loop->is_hetprobe = false;
    loop->order.left = 0;
    loop->ordered = order == LOOP_ORDERED;
    loop->monotonic = order != LOOP_ANY_ORDER;
}

static bool is_sequenced(enum loop_order order)
{
    return order == LOOP_ORDERED || order == LOOP_DOACROSS;
}

static void use_runtime_schedule(struct team_thread *self, const struct loop_schedule *request)
{
    struct settings_schedule schedule = team_icvs(self)->schedule;
    if (schedule.kind == SETTINGS_HETPROBE && is_sequenced(request->order)) {
        schedule = settings_get()->fallback_schedule;
        if (!schedule.kind)
            schedule.kind = SETTINGS_DYNAMIC;
    }
    uint64_t chunk = (uint64_t)BASE_MAX(schedule.chunk, 0);
    loop_of(self)->monotonic |= schedule.monotonic != 0;
    if (schedule.kind == SETTINGS_HETPROBE)
        use_hetprobe(self, chunk);
    else
        use(self, schedule.kind, chunk);
}

void loop_begin(struct team_thread *self, uint64_t count, const struct loop_schedule *schedule)
{
    reset(loop_of(self), count, schedule->order);
    loop_of(self)->key = schedule->key;
    if (schedule->kind == LOOP_RUNTIME)
        use_runtime_schedule(self, schedule);
    else
        use(self, schedule->kind, schedule->chunk);
    if (schedule->weighted && loop_of(self)->method == LOOP_BLOCK && loop_is_weighted(self, count))
        loop_of(self)->method = LOOP_WEIGHTED;
    if (loop_of(self)->ordered) {
        loop_slot(self);
        loop_ordered_begin(self);
    }
}

void loop_sections_begin(struct team_thread *self, uint64_t count)
{
    reset(loop_of(self), count, LOOP_MONOTONIC);
    use(self, SETTINGS_DYNAMIC, 1);
}

static const struct loop_steal_rules stealing_batches = {0};

/* `ticket` is UINT64_MAX if the counter has run out. */
static bool chunk_or_steal(struct team_thread *self, uint64_t ticket, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    if (ticket == UINT64_MAX) {
        if (loop->method != LOOP_STEALING)
            loop_steal_begin(self, &stealing_batches);
        loop->method = LOOP_STEALING;
        ticket = loop_steal_next(self, &stealing_batches);
    }
    return loop_dynamic_chunk(loop->count, loop->chunk, ticket, range);
}

static bool next_chunk(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    switch (loop->method) {
    case LOOP_COUNTED:
        return false;
    case LOOP_BATCHED:
        return chunk_or_steal(self, loop_local_batch_draw(self), range);
    case LOOP_POOLED:
        return chunk_or_steal(self, loop_counter_draw_pooled(self), range);
    case LOOP_STEALING:
        return chunk_or_steal(self, UINT64_MAX, range);
    case LOOP_BLOCK:
        if (loop->round++ > 0)
            return false;
        *range = loop_static_block(loop->count, self->size, self->number);
        return range->begin < range->end;
    case LOOP_WEIGHTED:
        *range = loop_weighted_block(self, loop->count, self->number);
        return loop->round++ == 0 && range->begin < range->end;
    case LOOP_CYCLIC:
        return loop_static_chunk(loop->count, loop->chunk, self->size, self->number, loop->round++, range);
    case LOOP_HETPROBE:
    case LOOP_HETPROBE_LOWEST:
        return loop_hetprobe_next(self, range);
    default:
        if (loop->guided)
            return loop_guided_chunk(&loop->guide, loop->count, loop->chunk, self->size,
                                     loop_counter_draw(self), range);
        return loop_dynamic_chunk(loop->count, loop->chunk, loop_counter_draw(self), range);
    }
}

bool loop_next_slowly(struct team_thread *self, struct loop_range *range)
{
    if (BASE_UNLIKELY(loop_of(self)->method == LOOP_TRIAL)) {
        if (loop_trial_next(self, range))
            return true;
        use_verdict(self, !loop_of(self)->record->has_passed);
        if (loop_next_quickly(self, range))
            return true;
    }
    if (!loop_of(self)->ordered)
        return next_chunk(self, range);
    loop_ordered_end_chunk(self);
    if (!next_chunk(self, range))
        return false;
    loop_ordered_begin_chunk(self, *range);
    return true;
}
