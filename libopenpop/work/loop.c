#include "work/loop.h"

#include "base/span.h"
#include "settings/settings.h"
#include "team/layout.h"
#include "work/hetprobe.h"
#include "work/tickets.h"

/* With fewer tickets each, dealing them gains nothing. */
#define MIN_HAND 2

static void use_tickets(struct team_thread *self, bool guided, bool may_pool)
{
    struct team_loop *loop = &self->loop;
    loop->guided = guided;
    bool is_free = !guided && !loop->monotonic && !base_span && self->size > 1;
    uint64_t tickets = is_free ? sched_dynamic_tickets(loop->count, loop->chunk) : 0;
    bool is_long = tickets > (uint64_t)WORK_DEAL_MAX_HAND * self->size;
    if (!is_long && tickets >= (uint64_t)MIN_HAND * self->size) {
        loop->method = WORK_DEALT;
        work_deal_begin(self, (unsigned)tickets);
        return;
    }
    loop->guide = (struct sched_guided_cursor){0};
    work_tickets_begin(self, may_pool);
    bool counted = !guided && !loop->ordered && !loop->pooled && loop->source == WORK_FROM_SLOT;
    loop->method = counted ? WORK_COUNTED : WORK_TICKETS;
    if (is_long && !loop->pooled) {
        loop->method = WORK_STASHED;
        work_stash_begin(self, tickets);
    }
}

static void use(struct team_thread *self, unsigned kind, uint64_t chunk, bool may_pool)
{
    struct team_loop *loop = &self->loop;
    if (kind == SETTINGS_DYNAMIC || kind == SETTINGS_GUIDED) {
        loop->chunk = BASE_MAX(chunk, 1);
        use_tickets(self, kind == SETTINGS_GUIDED, may_pool);
    } else {
        loop->chunk = kind == SETTINGS_STATIC ? chunk : 0;
        loop->method = loop->chunk ? WORK_CYCLIC : WORK_BLOCK;
    }
}

static void reset(struct team_loop *loop, uint64_t count, enum work_order order)
{
    loop->count = count;
    loop->slot = NULL;
    loop->doacross = NULL;
    loop->round = 0;
    loop->order.left = 0;
    loop->ordered = order == WORK_ORDERED;
    loop->monotonic = order != WORK_ANY_ORDER;
}

/* Iterations that wait for earlier ones must be handed out in order: no pools, and no probe. */
static bool is_sequenced(enum work_order order)
{
    return order == WORK_ORDERED || order == WORK_DOACROSS;
}

static void use_runtime_schedule(struct team_thread *self, const struct work_schedule *request)
{
    struct settings_schedule schedule = team_icvs(self)->schedule;
    if (schedule.kind == SETTINGS_HETPROBE && is_sequenced(request->order))
        schedule = settings_get()->fallback_schedule;
    uint64_t chunk = (uint64_t)BASE_MAX(schedule.chunk, 0);
    self->loop.monotonic |= schedule.monotonic != 0;
    if (schedule.kind != SETTINGS_HETPROBE) {
        use(self, schedule.kind, chunk, !is_sequenced(request->order));
        return;
    }
    self->loop.chunk = chunk;
    self->loop.method = WORK_HETPROBE;
    work_hetprobe_begin(self, request->key);
}

void work_loop_begin(struct team_thread *self, uint64_t count, const struct work_schedule *schedule)
{
    reset(&self->loop, count, schedule->order);
    self->loop.key = schedule->key;
    if (schedule->kind == WORK_RUNTIME)
        use_runtime_schedule(self, schedule);
    else
        use(self, schedule->kind, schedule->chunk, !is_sequenced(schedule->order));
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
    use(self, SETTINGS_DYNAMIC, 1, false);
}

static bool next_chunk(struct team_thread *self, struct sched_range *range)
{
    struct team_loop *loop = &self->loop;
    switch (loop->method) {
    case WORK_COUNTED:
        return false;
    case WORK_STASHED:
        return work_stash_next(self, range);
    case WORK_DEALT:
        return work_deal_next(self, range);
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
    if (!self->loop.ordered)
        return next_chunk(self, range);
    work_ordered_end_chunk(self);
    if (!next_chunk(self, range))
        return false;
    work_ordered_begin_chunk(self, *range);
    return true;
}
