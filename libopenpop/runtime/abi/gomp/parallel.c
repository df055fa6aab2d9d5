/* Parallel regions, also those combined with a loop or sections. The `_start` forms are those of GCC before
 * 4.9, whose code runs the primary thread's share itself and then calls GOMP_parallel_end. */
#include <stdlib.h>

#include "common/base/alloc.h"
#include "runtime/abi/gomp/entry.h"
#include "runtime/abi/gomp/loop.h"
#include "runtime/team/region.h"

GOMP_ENTRY(void, GOMP_parallel, team_function *body, void *data, unsigned size, unsigned flags)
{
    team_fork(team_self(), body, data, size, gomp_bind(flags));
}

GOMP_ENTRY(void, GOMP_parallel_start, team_function *body, void *data, unsigned size)
{
    team_begin(team_form(team_self(), body, size, SETTINGS_BIND_FALSE), body, data)->front = NULL;
}

GOMP_ENTRY(void, GOMP_parallel_end, void)
{
    struct team_thread *self = team_self();
    void *combined = self->front;
    team_end(self);
    free(combined);
}

/* The outlined body expects its thread to have entered the loop or sections already. Every thread reads this
 * struct, so it fits into one cache line. */
struct combined {
    struct team_adapted region;
    void *data;
    long first;
    long limit;
    long stride;
    long chunk;
    uint8_t kind;
    uint8_t order; /* enum loop_order */
    bool is_sections;
};

static void enter_combined(const struct combined *combined)
{
    struct team_thread *self = team_current;
    if (combined->is_sections) {
        loop_sections_begin(self, (uint64_t)combined->limit);
        return;
    }
    struct gomp_bounds bounds = gomp_signed_bounds(combined->first, combined->limit, combined->stride);
    struct loop_schedule schedule = {combined->kind, combined->order, (uint64_t)BASE_MAX(combined->chunk, 0),
                                     (const void *)combined->region.body, false};
    gomp_loop_begin(self, &bounds, &schedule);
}

static void run_combined(void *argument)
{
    const struct combined *combined = argument;
    enter_combined(combined);
    combined->region.body(combined->data);
}

static void fork_combined(struct combined combined, unsigned size, unsigned flags)
{
    _Alignas(ARCH_CACHE_LINE / 2) struct combined aligned = combined;
    team_fork(team_self(), team_adapter, &aligned, size, gomp_bind(flags));
}

static void start_combined(struct combined combined, unsigned size)
{
    struct combined *kept = base_alloc(1, sizeof *kept);
    *kept = combined;
    team_begin(team_form(team_self(), kept->region.body, size, SETTINGS_BIND_FALSE), team_adapter, kept)
        ->front = kept;
    enter_combined(kept);
}

#define LOOP_PARAMETERS team_function *body, void *data, unsigned size, long first, long limit, long stride
#define LOOP(kind, order, chunk)                                                                             \
    ((struct combined){{run_combined, body}, data, first, limit, stride, chunk, kind, order, false})
#define SECTIONS                                                                                             \
    ((struct combined){.region = {run_combined, body}, .data = data, .limit = count, .is_sections = true})

#define CHUNKED(name, kind, order)                                                                           \
    GOMP_ENTRY(void, GOMP_parallel_loop_##name, LOOP_PARAMETERS, long chunk, unsigned flags)                 \
    {                                                                                                        \
        fork_combined(LOOP(kind, order, chunk), size, flags);                                                \
    }

#define RUNTIME(name, order)                                                                                 \
    GOMP_ENTRY(void, GOMP_parallel_loop_##name, LOOP_PARAMETERS, unsigned flags)                             \
    {                                                                                                        \
        fork_combined(LOOP(LOOP_RUNTIME, order, 0), size, flags);                                            \
    }

#define CHUNKED_START(name, kind)                                                                            \
    GOMP_ENTRY(void, GOMP_parallel_loop_##name##_start, LOOP_PARAMETERS, long chunk)                         \
    {                                                                                                        \
        start_combined(LOOP(kind, LOOP_MONOTONIC, chunk), size);                                             \
    }

CHUNKED(static, SETTINGS_STATIC, LOOP_MONOTONIC)
CHUNKED(dynamic, SETTINGS_DYNAMIC, LOOP_MONOTONIC)
CHUNKED(guided, SETTINGS_GUIDED, LOOP_MONOTONIC)
CHUNKED(nonmonotonic_dynamic, SETTINGS_DYNAMIC, LOOP_ANY_ORDER)
CHUNKED(nonmonotonic_guided, SETTINGS_GUIDED, LOOP_ANY_ORDER)
RUNTIME(runtime, LOOP_MONOTONIC)
RUNTIME(nonmonotonic_runtime, LOOP_ANY_ORDER)
RUNTIME(maybe_nonmonotonic_runtime, LOOP_ANY_ORDER)
CHUNKED_START(static, SETTINGS_STATIC)
CHUNKED_START(dynamic, SETTINGS_DYNAMIC)
CHUNKED_START(guided, SETTINGS_GUIDED)

GOMP_ENTRY(void, GOMP_parallel_loop_runtime_start, LOOP_PARAMETERS)
{
    start_combined(LOOP(LOOP_RUNTIME, LOOP_MONOTONIC, 0), size);
}

GOMP_ENTRY(void, GOMP_parallel_sections, team_function *body, void *data, unsigned size, unsigned count,
           unsigned flags)
{
    fork_combined(SECTIONS, size, flags);
}

GOMP_ENTRY(void, GOMP_parallel_sections_start, team_function *body, void *data, unsigned size, unsigned count)
{
    start_combined(SECTIONS, size);
}
