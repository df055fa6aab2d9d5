/* Clang describes each loop of a nest, and names iterations by their indices from 0. The core wants the loops
 * that are collapsed as one, so their indices are folded. */
#include "abi/kmp/doacross.h"

#include "abi/kmp/entry.h"
#include "task/memory.h"
#include "work/doacross.h"

struct dimension {
    int64_t first; /* always 0 */
    int64_t count;
    int64_t stride; /* always 1 */
};

struct nest {
    unsigned depth;
    unsigned collapsed;
    uint64_t counts[];
};

KMP_ENTRY(void, __kmpc_doacross_init, KMP_CALLER, int32_t depth, const struct dimension dimensions[])
{
    struct nest *nest = task_memory(sizeof *nest + (size_t)depth * sizeof(uint64_t), _Alignof(struct nest));
    nest->depth = (unsigned)depth;
    for (int32_t i = 0; i < depth; i++)
        nest->counts[i] = (uint64_t)dimensions[i].count;
    team_self()->loop.nest = nest;
}

/* Nobody says how many loops are collapsed: as many as it takes to have `count` iterations. */
void kmp_doacross_begin(struct team_thread *self, uint64_t count, struct work_schedule schedule)
{
    struct nest *nest = self->loop.nest;
    nest->collapsed = 1;
    for (uint64_t product = nest->counts[0]; product < count && nest->collapsed < nest->depth;)
        product *= nest->counts[nest->collapsed++];
    unsigned depth = nest->depth - nest->collapsed + 1;
    uint64_t counts[depth];
    counts[0] = count;
    for (unsigned i = 1; i < depth; i++)
        counts[i] = nest->counts[nest->collapsed + i - 1];
    schedule.order = WORK_DOACROSS;
    work_doacross_begin(self, depth, counts, &schedule);
}

/* Does nothing if the nest has no such iteration. */
static void pass_folded(const uint64_t indices[], void (*act)(struct team_thread *, const uint64_t[]))
{
    struct team_thread *self = team_current;
    const struct nest *nest = self->loop.nest;
    unsigned depth = work_doacross_depth(self);
    if (depth == 0)
        return;
    uint64_t iteration[depth];
    iteration[0] = 0;
    for (unsigned i = 0; i < nest->collapsed; i++) {
        if (indices[i] >= nest->counts[i])
            return;
        iteration[0] = iteration[0] * nest->counts[i] + indices[i];
    }
    for (unsigned i = 1; i < depth; i++)
        iteration[i] = indices[nest->collapsed + i - 1];
    act(self, iteration);
}

KMP_ENTRY(void, __kmpc_doacross_wait, KMP_CALLER, const uint64_t indices[])
{
    pass_folded(indices, work_doacross_wait);
}

KMP_ENTRY(void, __kmpc_doacross_post, KMP_CALLER, const uint64_t indices[])
{
    pass_folded(indices, work_doacross_post);
}

KMP_ENTRY(void, __kmpc_doacross_fini, KMP_CALLER)
{
    struct team_thread *self = team_current;
    heap_free(self->loop.nest);
    self->loop.nest = NULL;
}
