#include "runtime/loop/loop.h"

#include "runtime/events/events.h"
#include "runtime/loop/counter.h"
#include "runtime/loop/hetprobe.h"
#include "runtime/loop/trial.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

static void use_counter(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    loop_counter_begin(self);
    bool is_plain = !loop->guided && !loop->ordered && !loop->counts_at_origin && !loop->is_hetprobe;
    loop->method = is_plain ? LOOP_COUNTED : LOOP_IN_ORDER;
}

/* Stealing would break the rising order of a member's chunks, and a member that cancels would leave its
 * pool behind. */
static bool may_leave_order(const struct team_thread *self)
{
    return self->size > 1 && !loop_of(self)->monotonic && !self->team->cancellable;
}

static void use_dispenser(struct team_thread *self)
{
    loop_of(self)->method = LOOP_DISPENSED;
    if (loop_of(self)->is_hetprobe)
        loop_hetprobe_begin(self);
    else
        loop_dispenser_begin(self);
}

static void follow_verdict(struct team_thread *self)
{
    if (loop_of(self)->record->has_passed)
        use_dispenser(self);
    else
        use_counter(self);
}

static void use_after_trial(struct team_thread *self)
{
    struct loop *loop = loop_of(self);
    loop->record = loop_record_find(self);
    if (!loop->record->has_passed && loop_trial_begin(self))
        loop->method = LOOP_TRIAL;
    else
        follow_verdict(self);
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
    if (!loop->guided && may_leave_order(self) && loop_dispenser_pays(self))
        use_after_trial(self);
    else
        use_counter(self);
}

/* A user who names or tunes HetProbe has asked for blocks, as with schedule(static), so no trial is
 * needed. */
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
    if (self->size == 1 || loop->count == 0) {
        loop->method = LOOP_BLOCK;
    } else if (!may_leave_order(self) || loop->count >= LOOP_DECIDED) {
        use_counter(self);
    } else if (is_hetprobe_asked_for()) {
        loop->record = loop_record_find(self);
        use_dispenser(self);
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
    loop->guided = false;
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

static bool next_chunk(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    if (BASE_UNLIKELY(loop->method == LOOP_TRIAL)) {
        if (loop_trial_next(self, range))
            return true;
        follow_verdict(self);
    }
    switch (loop->method) {
    case LOOP_BLOCK:
        *range = loop_static_block(loop->count, self->size, self->number);
        return loop->round++ == 0 && range->begin < range->end;
    case LOOP_WEIGHTED:
        *range = loop_weighted_block(self, loop->count, self->number);
        return loop->round++ == 0 && range->begin < range->end;
    case LOOP_CYCLIC:
        return loop_static_chunk(loop->count, loop->chunk, self->size, self->number, loop->round++, range);
    case LOOP_DISPENSED:
    case LOOP_LOWEST_FIRST:
        return loop_dynamic_chunk(loop->count, loop->chunk,
                                  loop->is_hetprobe ? loop_hetprobe_draw(self) : loop_dispenser_draw(self),
                                  range);
    default:
        if (loop->guided)
            return loop_guided_chunk(&loop->guide, loop->count, loop->chunk, self->size,
                                     loop_counter_draw(self, 1), range);
        return loop_dynamic_chunk(loop->count, loop->chunk, loop_counter_draw(self, 1), range);
    }
}

bool loop_next_slowly(struct team_thread *self, struct loop_range *range)
{
    struct loop *loop = loop_of(self);
    if (loop->method == LOOP_COUNTED)
        return false;
    if (loop->ordered)
        loop_ordered_end_chunk(self);
    if (!next_chunk(self, range)) {
        if (loop->is_hetprobe)
            events_emit(EVENTS_LOOP_END, self, loop->key,
                        &(union events_detail){.iterations = loop->iterations});
        return false;
    }
    loop->iterations += loop_range_size(*range);
    if (loop->ordered)
        loop_ordered_begin_chunk(self, *range);
    return true;
}
