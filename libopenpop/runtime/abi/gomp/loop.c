/* Loops inside a region. The `long` and `unsigned long long` families are the same text, made twice. */
#include "runtime/abi/gomp/loop.h"

#include <stdarg.h>

#include "runtime/abi/gomp/entry.h"
#include "runtime/abi/gomp/reductions.h"
#include "runtime/loop/doacross.h"
#include "runtime/team/initial.h"

typedef unsigned long long ull;

_Static_assert(sizeof(long) == sizeof(uint64_t), "both families have 64 bits");

#define MONOTONIC_BIT (1UL << 31)
#define NONMONOTONIC_RUNTIME 4

#define SCHEDULE(kind, order, chunk)                                                                         \
    ((struct loop_schedule){kind, order, (chunk) > 0 ? (uint64_t)(chunk) : 0, __builtin_return_address(0),   \
                            false})

/* The newer entry points take the kind as an argument: omp_sched_t's numbers, with two for runtime. */
static unsigned kind_of(long code)
{
    unsigned kind = (unsigned)((unsigned long)code & (MONOTONIC_BIT - 1));
    return kind == NONMONOTONIC_RUNTIME ? LOOP_RUNTIME : kind;
}

static enum loop_order order_of(long code)
{
    return (unsigned long)code & MONOTONIC_BIT ? LOOP_MONOTONIC : LOOP_ANY_ORDER;
}

/* The compiled code's variables are of either family. */
typedef uint64_t __attribute__((may_alias)) value;

static inline bool give_values(const struct loop *loop, struct loop_range range, value *begin, value *end)
{
    uint64_t first = loop->first + range.begin * loop->stride;
    /* One stride past the last value may not fit the loop's type. */
    *end = range.end == loop->count ? loop->limit : loop->first + range.end * loop->stride;
    *begin = first;
    return true;
}

/* Not inlined, so that the quick path saves no registers. */
static __attribute__((noinline)) bool next_values_slowly(void *begin, void *end, struct team_thread *self)
{
    struct loop_range range;
    return loop_next_slowly(self, &range) && give_values(loop_of(self), range, begin, end);
}

static inline bool next_values(struct team_thread *self, void *begin, void *end)
{
    struct loop_range range;
    if (BASE_LIKELY(loop_next_quickly(self, &range)))
        return give_values(loop_of(self), range, begin, end);
    return next_values_slowly(begin, end, self);
}

static bool start(struct gomp_bounds bounds, struct loop_schedule schedule, void *begin, void *end)
{
    struct team_thread *self = team_self();
    gomp_loop_begin(self, &bounds, &schedule);
    return next_values(self, begin, end);
}

/* Without `begin`, the compiled code divides the loop itself, and wants only the reductions or the memory. */
static bool start_with_extras(struct gomp_bounds bounds, struct loop_schedule schedule, void *begin,
                              void *end, uintptr_t *reductions, void **memory)
{
    struct team_thread *self = team_self();
    if (reductions)
        gomp_reductions_share(self, reductions);
    if (begin)
        gomp_loop_begin(self, &bounds, &schedule);
    else
        loop_begin_inlined(self);
    gomp_loop_scratch(self, memory);
    return !begin || next_values(self, begin, end);
}

static bool start_doacross(unsigned depth, const value *counts, struct loop_schedule schedule, void *begin,
                           void *end, uintptr_t *reductions, void **memory)
{
    struct team_thread *self = team_self();
    if (reductions)
        gomp_reductions_share(self, reductions);
    gomp_loop_keep_bounds(self, &(struct gomp_bounds){.limit = counts[0], .stride = 1});
    loop_doacross_begin(self, depth, counts, &schedule);
    gomp_loop_scratch(self, memory);
    return next_values(self, begin, end);
}

static void await_iteration(uint64_t outer, va_list inner)
{
    struct team_thread *self = team_self();
    unsigned depth = loop_doacross_depth(self);
    if (depth == 0)
        return;
    uint64_t iteration[depth];
    iteration[0] = outer;
    for (unsigned i = 1; i < depth; i++)
        iteration[i] = va_arg(inner, uint64_t);
    loop_doacross_wait(self, iteration);
}

#define loop_TYPE long
#define loop_PARAMETERS long first, long limit, long stride
#define loop_BOUNDS gomp_signed_bounds(first, limit, stride)

#define loop_ull_TYPE ull
#define loop_ull_PARAMETERS bool up, ull first, ull limit, ull stride
#define loop_ull_BOUNDS                                                                                      \
    ((struct gomp_bounds){first, limit, stride, loop_count_unsigned(up, first, limit, stride)})

/* clang-format off */
#define CHUNKED(family, name, kind, order)                                                                   \
    GOMP_ALIAS(GOMP_##family##_##name##_next, next_of_##family);                                                \
    GOMP_ENTRY(bool, GOMP_##family##_##name##_start, family##_PARAMETERS, family##_TYPE chunk,               \
               family##_TYPE *begin, family##_TYPE *end)                                                     \
    {                                                                                                        \
        return start(family##_BOUNDS, SCHEDULE(kind, order, chunk), begin, end);                             \
    }

#define RUNTIME(family, name, order)                                                                         \
    GOMP_ALIAS(GOMP_##family##_##name##_next, next_of_##family);                                                \
    GOMP_ENTRY(bool, GOMP_##family##_##name##_start, family##_PARAMETERS, family##_TYPE *begin,              \
               family##_TYPE *end)                                                                           \
    {                                                                                                        \
        return start(family##_BOUNDS, SCHEDULE(LOOP_RUNTIME, order, 0), begin, end);                         \
    }

#define WITH_EXTRAS(family, name, order)                                                                     \
    GOMP_ENTRY(bool, GOMP_##family##_##name, family##_PARAMETERS, long code, family##_TYPE chunk,            \
               family##_TYPE *begin, family##_TYPE *end, uintptr_t *reductions, void **memory)               \
    {                                                                                                        \
        return start_with_extras(family##_BOUNDS, SCHEDULE(kind_of(code), order, chunk), begin, end,         \
                                 reductions, memory);                                                        \
    }

#define DOACROSS(family, name, kind)                                                                         \
    GOMP_ENTRY(bool, GOMP_##family##_doacross_##name##_start, unsigned depth, family##_TYPE *counts,         \
               family##_TYPE chunk, family##_TYPE *begin, family##_TYPE *end)                                \
    {                                                                                                        \
        return start_doacross(depth, (value *)counts, SCHEDULE(kind, LOOP_DOACROSS, chunk), begin, end,      \
                              NULL, NULL);                                                                   \
    }

#define FAMILY(family, doacross)                                                                             \
    static bool next_of_##family(family##_TYPE *begin, family##_TYPE *end)                                      \
    {                                                                                                        \
        return next_values(team_current, begin, end);                                                        \
    }                                                                                                        \
    CHUNKED(family, static, SETTINGS_STATIC, LOOP_MONOTONIC)                                                 \
    CHUNKED(family, dynamic, SETTINGS_DYNAMIC, LOOP_MONOTONIC)                                               \
    CHUNKED(family, guided, SETTINGS_GUIDED, LOOP_MONOTONIC)                                                 \
    CHUNKED(family, nonmonotonic_dynamic, SETTINGS_DYNAMIC, LOOP_ANY_ORDER)                                  \
    CHUNKED(family, nonmonotonic_guided, SETTINGS_GUIDED, LOOP_ANY_ORDER)                                    \
    CHUNKED(family, ordered_static, SETTINGS_STATIC, LOOP_ORDERED)                                           \
    CHUNKED(family, ordered_dynamic, SETTINGS_DYNAMIC, LOOP_ORDERED)                                         \
    CHUNKED(family, ordered_guided, SETTINGS_GUIDED, LOOP_ORDERED)                                           \
    RUNTIME(family, runtime, LOOP_MONOTONIC)                                                                 \
    RUNTIME(family, nonmonotonic_runtime, LOOP_ANY_ORDER)                                                    \
    RUNTIME(family, maybe_nonmonotonic_runtime, LOOP_ANY_ORDER)                                              \
    RUNTIME(family, ordered_runtime, LOOP_ORDERED)                                                           \
    WITH_EXTRAS(family, start, order_of(code))                                                               \
    WITH_EXTRAS(family, ordered_start, LOOP_ORDERED)                                                         \
    DOACROSS(family, static, SETTINGS_STATIC)                                                                \
    DOACROSS(family, dynamic, SETTINGS_DYNAMIC)                                                              \
    DOACROSS(family, guided, SETTINGS_GUIDED)                                                                \
    GOMP_ENTRY(bool, GOMP_##family##_doacross_runtime_start, unsigned depth, family##_TYPE *counts,          \
               family##_TYPE *begin, family##_TYPE *end)                                                     \
    {                                                                                                        \
        return start_doacross(depth, (value *)counts, SCHEDULE(LOOP_RUNTIME, LOOP_DOACROSS, 0), begin, end,  \
                              NULL, NULL);                                                                   \
    }                                                                                                        \
    GOMP_ENTRY(bool, GOMP_##family##_doacross_start, unsigned depth, family##_TYPE *counts, long code,       \
               family##_TYPE chunk, family##_TYPE *begin, family##_TYPE *end, uintptr_t *reductions,         \
               void **memory)                                                                                \
    {                                                                                                        \
        return start_doacross(depth, (value *)counts, SCHEDULE(kind_of(code), LOOP_DOACROSS, chunk), begin,  \
                              end, reductions, memory);                                                      \
    }                                                                                                        \
    GOMP_ENTRY(void, GOMP_##doacross##_post, family##_TYPE *iteration)                                       \
    {                                                                                                        \
        loop_doacross_post(team_self(), (value *)iteration);                                                 \
    }                                                                                                        \
    GOMP_ENTRY(void, GOMP_##doacross##_wait, family##_TYPE outer, ...)                                       \
    {                                                                                                        \
        va_list inner;                                                                                       \
        va_start(inner, outer);                                                                              \
        await_iteration((uint64_t)outer, inner);                                                             \
        va_end(inner);                                                                                       \
    }

FAMILY(loop, doacross)
FAMILY(loop_ull, doacross_ull)
/* clang-format on */

GOMP_ENTRY(void, GOMP_ordered_start, void)
{
    loop_ordered_enter(team_self());
}

GOMP_ENTRY(void, GOMP_ordered_end, void)
{
    loop_ordered_leave(team_self());
}
