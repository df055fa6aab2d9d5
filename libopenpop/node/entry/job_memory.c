#include "node/collective/node_local.h"
#include "node/entry/job.h"
#include "node/entry/run.h"
#include "node/space/share.h"

struct allocation {
    unsigned node;
    size_t size;
    void *block;
};

static void allocate_inside(void *argument)
{
    struct allocation *allocation = argument;
    allocation->block = collective_node_local_allocate(thread_self(), allocation->node, allocation->size);
}

static void *allocate_local(unsigned node, size_t size)
{
    struct allocation allocation = {.node = node, .size = size};
    entry_run(allocate_inside, &allocation);
    return allocation.block;
}

static _Atomic uint32_t phases;

struct phase {
    uint64_t key;
    uint32_t number, team_size;
};

static void phase_inside(void *argument)
{
    struct phase phase = *(const struct phase *)argument;
    if (coherence_begin_phase(&thread_self()->coherence, phase.key, (uint16_t)phase.number, phase.team_size))
        atomic_fetch_add_explicit(&phases, 1, memory_order_relaxed);
}

static void phase(uint64_t key, uint32_t number, uint32_t team_size)
{
    entry_run(phase_inside, &(struct phase){key, number, team_size});
}

struct hint {
    uintptr_t first, last;
    enum coherence_right right;
};

static void hint_inside(void *argument)
{
    struct hint hint = *(const struct hint *)argument;
    if (hint.right == COHERENCE_NONE)
        coherence_release(hint.first, hint.last);
    else
        space_prefetch(hint.first, hint.last, hint.right);
}

static void prefetch(uintptr_t first, uintptr_t last, bool to_write)
{
    entry_run(hint_inside, &(struct hint){first, last, to_write ? COHERENCE_WRITE : COHERENCE_READ});
}

static void release(uintptr_t first, uintptr_t last)
{
    entry_run(hint_inside, &(struct hint){first, last, COHERENCE_NONE});
}

static void give_back_inside(void *unused)
{
    (void)unused;
    coherence_give_back();
}

static void give_back(void)
{
    entry_run(give_back_inside, NULL);
}

const struct job_memory entry_job_memory = {
    .allocate_local = allocate_local,
    .phase = phase,
    .phases = &phases,
    .prefetch = prefetch,
    .release = release,
    .give_back = give_back,
};
