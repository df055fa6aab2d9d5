/* Clang describes each loop of a nest, and names iterations by their indices from 0. The core wants the loops
 * that are collapsed as one, so their indices are folded. */
#include "runtime/abi/kmp/doacross.h"

#include <string.h>

#include "runtime/abi/kmp/entry.h"
#include "runtime/loop/doacross.h"
#include "runtime/task/memory.h"
#include "runtime/team/initial.h"

struct dimension {
    int64_t first;  /* 0 from clang */
    int64_t limit;  /* clang's count; the last value if `first` or `stride` is not clang's */
    int64_t stride; /* 1 from clang */
};

struct nest {
    unsigned depth;
    unsigned collapsed;
    struct dimension *dimensions; /* NULL if indices are values */
    uint64_t counts[];
};

/* UINT64_MAX for a value before the first. */
static uint64_t index_of(const struct dimension *dimension, int64_t value)
{
    int64_t distance = value - dimension->first;
    return distance != 0 && (distance < 0) != (dimension->stride < 0)
               ? UINT64_MAX
               : (uint64_t)(distance / dimension->stride);
}

KMP_ENTRY(void, __kmpc_doacross_init, KMP_CALLER, int32_t depth, const struct dimension dimensions[])
{
    struct nest *nest = task_memory(sizeof *nest + (size_t)depth * (sizeof(uint64_t) + sizeof *dimensions),
                                    _Alignof(struct nest));
    nest->depth = (unsigned)depth;
    bool is_plain = true;
    for (int32_t i = 0; i < depth; i++)
        is_plain &= dimensions[i].first == 0 && dimensions[i].stride == 1;
    nest->dimensions =
        is_plain ? NULL : memcpy(nest->counts + depth, dimensions, (size_t)depth * sizeof *dimensions);
    for (int32_t i = 0; i < depth; i++)
        nest->counts[i] =
            is_plain ? (uint64_t)dimensions[i].limit : index_of(&dimensions[i], dimensions[i].limit) + 1;
    loop_of(team_self())->nest = nest;
}

/* The compiler does not say how many loops are collapsed, so this multiplies their counts until it has
 * `count`. */
void kmp_doacross_begin(struct team_thread *self, uint64_t count, struct loop_schedule schedule)
{
    struct nest *nest = loop_of(self)->nest;
    nest->collapsed = 1;
    for (uint64_t product = nest->counts[0]; product < count && nest->collapsed < nest->depth;)
        product *= nest->counts[nest->collapsed++];
    unsigned depth = nest->depth - nest->collapsed + 1;
    uint64_t counts[depth];
    counts[0] = count;
    for (unsigned i = 1; i < depth; i++)
        counts[i] = nest->counts[nest->collapsed + i - 1];
    schedule.order = LOOP_DOACROSS;
    loop_doacross_begin(self, depth, counts, &schedule);
}

static uint64_t index_at(const struct nest *nest, const uint64_t values[], unsigned level)
{
    return BASE_UNLIKELY(nest->dimensions) ? index_of(&nest->dimensions[level], (int64_t)values[level])
                                           : values[level];
}

/* Does nothing if the nest has no such iteration. */
static void pass_folded(const uint64_t values[], void (*act)(struct team_thread *, const uint64_t[]))
{
    struct team_thread *self = team_current;
    const struct nest *nest = loop_of(self)->nest;
    unsigned depth = loop_doacross_depth(self);
    if (depth == 0)
        return;
    uint64_t iteration[depth];
    iteration[0] = 0;
    for (unsigned i = 0; i < nest->collapsed; i++) {
        uint64_t index = index_at(nest, values, i);
        if (index >= nest->counts[i])
            return;
        iteration[0] = iteration[0] * nest->counts[i] + index;
    }
    for (unsigned i = 1; i < depth; i++)
        iteration[i] = index_at(nest, values, nest->collapsed + i - 1);
    act(self, iteration);
}

KMP_ENTRY(void, __kmpc_doacross_wait, KMP_CALLER, const uint64_t values[])
{
    pass_folded(values, loop_doacross_wait);
}

KMP_ENTRY(void, __kmpc_doacross_post, KMP_CALLER, const uint64_t values[])
{
    pass_folded(values, loop_doacross_post);
}

KMP_ENTRY(void, __kmpc_doacross_fini, KMP_CALLER)
{
    struct team_thread *self = team_current;
    heap_free(loop_of(self)->nest);
    loop_of(self)->nest = NULL;
}
