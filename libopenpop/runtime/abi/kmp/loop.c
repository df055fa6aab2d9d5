/* Work-sharing and distribute loops, and sections, which clang compiles as a static loop. Both bounds are
 * included, and clang's own increment is always 1. The four types are the same text. */
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/abi/kmp/doacross.h"
#include "runtime/abi/kmp/entry.h"
#include "runtime/team/initial.h"

/* A schedule's code is one of these kinds, with flags. */
enum kind {
    STATIC_CHUNKED = 1,
    STATIC = 2,
    DYNAMIC = 3,
    GUIDED = 4,
    RUNTIME = 5,
    AUTO = 6,
    TRAPEZOIDAL = 7,
    STATIC_GREEDY = 8,
    STATIC_BALANCED = 9,
    GUIDED_ITERATIVE = 10,
    GUIDED_ANALYTICAL = 11,
    STATIC_STEALING = 12,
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
static void use_auto(struct loop_schedule *schedule)
{
    schedule->kind = job_current ? SETTINGS_STATIC : SETTINGS_GUIDED;
    schedule->chunk = job_current ? 0 : 1;
}

static void use_runtime(struct loop_schedule *schedule)
{
    struct settings_schedule icv = team_icvs(team_self())->schedule;
    /* Also in a process whose defaults are libgomp's. */
    if (icv.implied)
        schedule->chunk = 0;
    else if (icv.kind == SETTINGS_AUTO)
        use_auto(schedule);
    else
        schedule->kind = LOOP_RUNTIME;
}

/* The chunk that gives each thread one block of whole vectors. */
static uint64_t simd_block(uint64_t count, uint64_t width)
{
    return BASE_MAX(loop_dynamic_chunks(loop_dynamic_chunks(count, team_self()->size), width), 1) * width;
}

/* The chunk of run-sched-var counts vectors. Guided chunks would split them, so those become dynamic. */
static void use_runtime_simd(struct loop_schedule *schedule, uint64_t count)
{
    struct settings_schedule icv = team_icvs(team_self())->schedule;
    if (icv.implied || icv.kind == SETTINGS_AUTO || icv.chunk <= 0) {
        schedule->chunk = simd_block(count, schedule->chunk);
        return;
    }
    schedule->kind = icv.kind == SETTINGS_STATIC ? SETTINGS_STATIC : SETTINGS_DYNAMIC;
    schedule->chunk *= (uint64_t)icv.chunk;
}

static inline struct loop_schedule schedule_of(int32_t code, uint64_t count, int64_t chunk, const void *key)
{
    struct loop_schedule schedule = {SETTINGS_STATIC, LOOP_MONOTONIC, (uint64_t)BASE_MAX(chunk, 1), key,
                                     true};
    if (code & (ORDERED | NONMONOTONIC))
        schedule.order = code & ORDERED ? LOOP_ORDERED : LOOP_ANY_ORDER;
    switch (code & KIND_BITS) {
    case STATIC_CHUNKED:
    case DISTRIBUTE_CHUNKED:
        break;
    case STATIC_SIMD:
        schedule.chunk = simd_block(count, schedule.chunk);
        break;
    case STATIC:
    case STATIC_GREEDY:
    case STATIC_BALANCED:
    case DISTRIBUTE:
        schedule.chunk = 0;
        break;
    case DYNAMIC:
    case STATIC_STEALING:
        schedule.kind = SETTINGS_DYNAMIC;
        break;
    case GUIDED:
    case TRAPEZOIDAL:
    case GUIDED_ITERATIVE:
    case GUIDED_ANALYTICAL:
    case GUIDED_SIMD:
        schedule.kind = SETTINGS_GUIDED;
        break;
    case AUTO:
        use_auto(&schedule);
        break;
    case RUNTIME:
        use_runtime(&schedule);
        break;
    case RUNTIME_SIMD:
        use_runtime_simd(&schedule, count);
        break;
    default:
        base_fatal("a loop has the schedule code %d, which is not one of libomp's", code);
    }
    return schedule;
}

/* A thread's part of a static loop. The compiled code adds `step` to both ends of `first` until it is past
 * the loop. */
struct part {
    struct loop_range first;
    uint64_t step;
    bool has_last;
};

static inline struct part only_part(struct loop_range range, uint64_t count)
{
    if (range.begin == range.end)
        return (struct part){{count, count}, 1, false};
    return (struct part){range, count - range.begin, range.end == count};
}

/* Steps stop just past the end where they can, since the compiled code's sums must not overflow. */
static inline struct part part_of(uint64_t count, uint64_t chunk, unsigned size, unsigned number)
{
    struct loop_range first = {count, count};
    if (chunk == 0)
        first = loop_static_block(count, size, number);
    else
        loop_static_chunk(count, chunk, size, number, 0, &first);
    struct loop_range second;
    if (chunk == 0 || !loop_static_chunk(count, chunk, size, number, 1, &second))
        return only_part(first, count);
    return (struct part){first, second.begin - first.begin,
                         (loop_dynamic_chunks(count, chunk) - 1) % size == number};
}

static struct part begin_static(int32_t code, uint64_t count, int64_t chunk)
{
    struct team_thread *self = team_self();
    struct loop_schedule schedule = schedule_of(code, count, chunk, NULL);
    if ((code & KIND_BITS) >= DISTRIBUTE_CHUNKED) {
        const struct team_contention *group = self->team->contention;
        return part_of(count, schedule.chunk, group->league_size, group->league_number);
    }
    if (kmp_doacross_announced(self))
        kmp_doacross_begin(self, count, schedule);
    if (schedule.chunk == 0 && loop_is_weighted(self, count))
        return only_part(loop_weighted_block(self, count, self->number), count);
    return part_of(count, schedule.chunk, self->size, self->number);
}

/* The iterations first, first + increment, and so on. Negative numbers wrap. */
struct iterations {
    uint64_t first;
    uint64_t increment;
    uint64_t count;
};

static inline struct iterations iterations_of(uint64_t lower, uint64_t upper, bool falls, bool rises,
                                              int64_t increment)
{
    struct iterations loop = {lower, (uint64_t)increment, 0};
    if (BASE_LIKELY(increment == 1))
        loop.count = falls ? 0 : upper - lower + 1;
    else if (increment > 0)
        loop.count = falls ? 0 : (upper - lower) / loop.increment + 1;
    else if (increment < 0)
        loop.count = rises ? 0 : (lower - upper) / -loop.increment + 1;
    else
        base_fatal("a loop has the increment 0");
    return loop;
}

static inline uint64_t value_at(struct iterations loop, uint64_t index)
{
    return loop.first + index * loop.increment;
}

/* Narrows the loop to the block of the caller's team in its league. True if that has the last iteration. */
static bool distribute(struct iterations *loop)
{
    struct part part = begin_static(DISTRIBUTE, loop->count, 0);
    loop->first = value_at(*loop, part.first.begin);
    loop->count = part.first.end - part.first.begin;
    return part.has_last;
}

static void begin_dispatch(int32_t code, struct iterations loop, int64_t chunk, const void *key)
{
    struct loop_schedule schedule = schedule_of(code, loop.count, chunk, key);
    struct team_thread *self = team_self();
    loop_of(self)->first = loop.first;
    loop_of(self)->stride = loop.increment;
    if (kmp_doacross_announced(self))
        kmp_doacross_begin(self, loop.count, schedule);
    else
        loop_begin(self, loop.count, &schedule);
}

/* A thread leaves a loop by entering the next, and an iteration of an ordered loop by taking the next chunk.
 */
KMP_ENTRY(void, __kmpc_for_static_fini, KMP_CALLER)
{
}

KMP_ALIAS(__kmpc_dispatch_deinit, __kmpc_for_static_fini);

static inline void report(int32_t *has_last, bool truth)
{
    if (has_last)
        *has_last = truth;
}

#define ITERATIONS(lower, upper, increment)                                                                  \
    iterations_of((uint64_t)(lower), (uint64_t)(upper), (upper) < (lower), (upper) > (lower), increment)

/* clang-format off */
#define FAMILY(suffix, type, step_type)                                                                      \
    static inline bool take_part_##suffix(struct iterations loop, int32_t code, step_type chunk,             \
                                          type *lower, type *upper, step_type *step)                         \
    {                                                                                                        \
        struct part part = begin_static(code, loop.count, chunk);                                            \
        *step = (step_type)(part.step * loop.increment);                                                     \
        if (loop.count > 0) {                                                                                \
            *lower = (type)value_at(loop, part.first.begin);                                                 \
            *upper = (type)value_at(loop, part.first.end - 1);                                               \
        }                                                                                                    \
        return part.has_last;                                                                                \
    }                                                                                                        \
    KMP_ENTRY(void, __kmpc_for_static_init_##suffix, KMP_CALLER, int32_t code, int32_t *has_last,            \
              type *lower, type *upper, step_type *step, step_type increment, step_type chunk)               \
    {                                                                                                        \
        struct iterations loop = ITERATIONS(*lower, *upper, increment);                                      \
        report(has_last, take_part_##suffix(loop, code, chunk, lower, upper, step));                         \
    }                                                                                                        \
    KMP_ENTRY(void, __kmpc_team_static_init_##suffix, KMP_CALLER, int32_t *has_last, type *lower,            \
              type *upper, step_type *step, step_type increment, step_type chunk)                            \
    {                                                                                                        \
        struct iterations loop = ITERATIONS(*lower, *upper, increment);                                      \
        report(has_last, take_part_##suffix(loop, DISTRIBUTE_CHUNKED, chunk, lower, upper, step));           \
    }                                                                                                        \
    KMP_ENTRY(void, __kmpc_dist_for_static_init_##suffix, KMP_CALLER, int32_t code, int32_t *has_last,       \
              type *lower, type *upper, type *team_upper, step_type *step, step_type increment,              \
              step_type chunk)                                                                               \
    {                                                                                                        \
        struct iterations loop = ITERATIONS(*lower, *upper, increment);                                      \
        bool had_any = loop.count > 0;                                                                       \
        bool team_has_last = distribute(&loop);                                                              \
        if (had_any) {                                                                                       \
            *lower = (type)loop.first;                                                                       \
            *upper = (type)value_at(loop, loop.count - 1);                                                   \
        }                                                                                                    \
        *team_upper = *upper;                                                                                \
        report(has_last, take_part_##suffix(loop, code, chunk, lower, upper, step) && team_has_last);        \
    }                                                                                                        \
    KMP_ENTRY(void, __kmpc_dispatch_init_##suffix, KMP_CALLER, int32_t code, type lower, type upper,         \
              step_type increment, step_type chunk)                                                          \
    {                                                                                                        \
        begin_dispatch(code, ITERATIONS(lower, upper, increment), chunk, __builtin_return_address(0));       \
    }                                                                                                        \
    KMP_ENTRY(void, __kmpc_dist_dispatch_init_##suffix, KMP_CALLER, int32_t code, int32_t *has_last,         \
              type lower, type upper, step_type increment, step_type chunk)                                  \
    {                                                                                                        \
        struct iterations loop = ITERATIONS(lower, upper, increment);                                        \
        report(has_last, distribute(&loop));                                                                 \
        begin_dispatch(code, loop, chunk, __builtin_return_address(0));                                      \
    }                                                                                                        \
    KMP_ENTRY(int32_t, __kmpc_dispatch_next_##suffix, KMP_CALLER, int32_t *has_last, type *lower,            \
              type *upper, step_type *step)                                                                  \
    {                                                                                                        \
        struct team_thread *self = team_current;                                                             \
        struct loop_range range;                                                                            \
        if (!loop_next(self, &range))                                                                   \
            return false;                                                                                    \
        report(has_last, range.end == loop_of(self)->count);                                                     \
        *lower = (type)(loop_of(self)->first + range.begin * loop_of(self)->stride);                                 \
        *upper = (type)(loop_of(self)->first + (range.end - 1) * loop_of(self)->stride);                             \
        if (step)                                                                                            \
            *step = (step_type)loop_of(self)->stride;                                                            \
        return true;                                                                                         \
    }                                                                                                        \
    KMP_ALIAS(__kmpc_dispatch_fini_##suffix, __kmpc_for_static_fini);

FAMILY(4, int32_t, int32_t)
FAMILY(4u, uint32_t, int32_t)
FAMILY(8, int64_t, int64_t)
FAMILY(8u, uint64_t, int64_t)
/* clang-format on */

/* Sections as other compilers ask for them: by number, until one is past the last. */
KMP_ENTRY(int32_t, __kmpc_sections_init, KMP_CALLER)
{
    struct team_thread *self = team_self();
    loop_sections_begin(self, INT32_MAX);
    return self->size > 1;
}

KMP_ENTRY(int32_t, __kmpc_next_section, KMP_CALLER, int32_t count)
{
    struct loop_range range;
    return loop_next(team_current, &range) ? (int32_t)range.begin : count;
}

KMP_ALIAS(__kmpc_end_sections, __kmpc_for_static_fini);
KMP_ALIAS(__kmpc_scope, __kmpc_for_static_fini);
KMP_ALIAS(__kmpc_end_scope, __kmpc_for_static_fini);

KMP_ENTRY(void, __kmpc_ordered, KMP_CALLER)
{
    loop_ordered_enter(team_self());
}

KMP_ENTRY(void, __kmpc_end_ordered, KMP_CALLER)
{
    loop_ordered_leave(team_current);
}
