/* Work-sharing and distribute loops, and sections, which clang compiles as a static loop. It counts every
 * loop upwards in steps of 1, between bounds that are both included. The four types are the same text. */
#include "abi/kmp/doacross.h"
#include "abi/kmp/entry.h"
#include "base/message.h"
#include "base/span.h"

/* A schedule's code is one of these kinds, with flags. */
enum kind {
    STATIC_CHUNKED = 1,
    STATIC = 2,
    DYNAMIC = 3,
    GUIDED = 4,
    RUNTIME = 5,
    AUTO = 6,
    STATIC_SIMD = 13,
    GUIDED_SIMD = 14,
    RUNTIME_SIMD = 15,
    DISTRIBUTE_CHUNKED = 27,
    DISTRIBUTE = 28,
};

#define KIND_BITS 31
#define ORDERED (1 << 6)
#define NONMONOTONIC (1 << 30)

/* libomp's is guided. Across nodes that would move pages that a static loop leaves in place. */
static void use_auto(struct work_schedule *schedule)
{
    schedule->kind = base_span ? SETTINGS_STATIC : SETTINGS_GUIDED;
    schedule->chunk = base_span ? 0 : 1;
}

static void use_runtime(struct work_schedule *schedule)
{
    struct settings_schedule icv = team_icvs(team_self())->schedule;
    /* Also in a process whose defaults are libgomp's. */
    if (icv.implied)
        schedule->chunk = 0;
    else if (icv.kind == SETTINGS_AUTO)
        use_auto(schedule);
    else
        schedule->kind = WORK_RUNTIME;
}

static inline struct work_schedule schedule_of(int32_t code, int64_t chunk, const void *key)
{
    struct work_schedule schedule = {SETTINGS_STATIC, WORK_MONOTONIC, (uint64_t)BASE_MAX(chunk, 1), key,
                                     true};
    if (code & (ORDERED | NONMONOTONIC))
        schedule.order = code & ORDERED ? WORK_ORDERED : WORK_ANY_ORDER;
    switch (code & KIND_BITS) {
    case STATIC_CHUNKED:
    case STATIC_SIMD:
    case DISTRIBUTE_CHUNKED:
        break;
    case STATIC:
    case DISTRIBUTE:
        schedule.chunk = 0;
        break;
    case DYNAMIC:
        schedule.kind = SETTINGS_DYNAMIC;
        break;
    case GUIDED:
    case GUIDED_SIMD:
        schedule.kind = SETTINGS_GUIDED;
        break;
    case AUTO:
        use_auto(&schedule);
        break;
    case RUNTIME:
    case RUNTIME_SIMD:
        use_runtime(&schedule);
        break;
    default:
        base_fatal("a loop has the schedule code %d, which clang 14 to 19 do not emit", code);
    }
    return schedule;
}

/* A thread's part of a static loop. The compiled code adds `step` to both ends of `first` until it is past
 * the loop. */
struct part {
    struct sched_range first;
    uint64_t step;
    bool has_last;
};

static inline struct part only_part(struct sched_range range, uint64_t count)
{
    if (range.begin == range.end)
        return (struct part){{count, count}, 1, false};
    return (struct part){range, count - range.begin, range.end == count};
}

/* Steps stop just past the end where they can, since the compiled code's sums must not overflow. */
static inline struct part part_of(uint64_t count, uint64_t chunk, unsigned size, unsigned number)
{
    struct sched_range first = {count, count};
    if (chunk == 0)
        first = sched_static_block(count, size, number);
    else
        sched_static_chunk(count, chunk, size, number, 0, &first);
    struct sched_range second;
    if (chunk == 0 || !sched_static_chunk(count, chunk, size, number, 1, &second))
        return only_part(first, count);
    return (struct part){first, second.begin - first.begin,
                         (sched_dynamic_tickets(count, chunk) - 1) % size == number};
}

static struct part begin_static(int32_t code, uint64_t count, int64_t chunk)
{
    struct team_thread *self = team_self();
    struct work_schedule schedule = schedule_of(code, chunk, NULL);
    if ((code & KIND_BITS) >= DISTRIBUTE_CHUNKED) {
        const struct team_contention *group = self->team->contention;
        return part_of(count, schedule.chunk, group->league_size, group->league_number);
    }
    if (kmp_doacross_announced(self))
        kmp_doacross_begin(self, count, schedule);
    if (schedule.chunk == 0 && work_loop_is_weighted(self, count))
        return only_part(work_loop_weighted_block(self, count, self->number), count);
    return part_of(count, schedule.chunk, self->size, self->number);
}

static void begin_dispatch(struct work_schedule schedule, uint64_t first, uint64_t count)
{
    struct team_thread *self = team_self();
    self->loop.first = first;
    self->loop.stride = 1;
    if (kmp_doacross_announced(self))
        kmp_doacross_begin(self, count, schedule);
    else
        work_loop_begin(self, count, &schedule);
}

/* A thread leaves a loop by entering the next, and an iteration of an ordered loop by taking the next chunk.
 */
KMP_ENTRY(void, __kmpc_for_static_fini, KMP_CALLER)
{
}

KMP_ALIAS(__kmpc_dispatch_deinit, __kmpc_for_static_fini);

#define COUNT(lower, upper) ((upper) < (lower) ? 0 : (uint64_t)(upper) - (uint64_t)(lower) + 1)

/* clang-format off */
#define FAMILY(suffix, type, step_type)                                                                      \
    KMP_ENTRY(void, __kmpc_for_static_init_##suffix, KMP_CALLER, int32_t code, int32_t *has_last,            \
              type *lower, type *upper, step_type *step, step_type increment KMP_UNUSED, step_type chunk)    \
    {                                                                                                        \
        uint64_t first = (uint64_t)*lower;                                                                   \
        struct part part = begin_static(code, COUNT(*lower, *upper), chunk);                                 \
        *has_last = part.has_last;                                                                           \
        *step = (step_type)part.step;                                                                        \
        if (*upper < *lower)                                                                                 \
            return;                                                                                          \
        *lower = (type)(first + part.first.begin);                                                           \
        *upper = (type)(first + part.first.end - 1);                                                         \
    }                                                                                                        \
    KMP_ENTRY(void, __kmpc_dispatch_init_##suffix, KMP_CALLER, int32_t code, type lower, type upper,         \
              step_type increment KMP_UNUSED, step_type chunk)                                               \
    {                                                                                                        \
        begin_dispatch(schedule_of(code, chunk, __builtin_return_address(0)), (uint64_t)lower,               \
                       COUNT(lower, upper));                                                                 \
    }                                                                                                        \
    KMP_ENTRY(int32_t, __kmpc_dispatch_next_##suffix, KMP_CALLER, int32_t *has_last, type *lower,            \
              type *upper, step_type *step)                                                                  \
    {                                                                                                        \
        struct team_thread *self = team_current;                                                             \
        struct sched_range range;                                                                            \
        if (!work_loop_next(self, &range))                                                                   \
            return false;                                                                                    \
        *has_last = range.end == self->loop.count;                                                           \
        *lower = (type)(self->loop.first + range.begin);                                                     \
        *upper = (type)(self->loop.first + range.end - 1);                                                   \
        *step = 1;                                                                                           \
        return true;                                                                                         \
    }                                                                                                        \
    KMP_ALIAS(__kmpc_dispatch_fini_##suffix, __kmpc_for_static_fini);

FAMILY(4, int32_t, int32_t)
FAMILY(4u, uint32_t, int32_t)
FAMILY(8, int64_t, int64_t)
FAMILY(8u, uint64_t, int64_t)
/* clang-format on */

KMP_ENTRY(void, __kmpc_ordered, KMP_CALLER)
{
    work_ordered_enter(team_self());
}

KMP_ENTRY(void, __kmpc_end_ordered, KMP_CALLER)
{
    work_ordered_leave(team_current);
}
