#include "runtime/loop/pace.h"

#include <string.h>

#include "common/arch/cpu.h"
#include "common/base/clock.h"

/* A thief gives way for as long as each look finds a few more tickets gone. */
#define LOOK_NS 70
#define TICKETS_A_LOOK 3

struct loop_pace *loop_pace_find(struct loop *loop)
{
    struct loop_pace *paces = loop->paces;
    for (unsigned i = 0; i < LOOP_PACES; i++)
        if (paces[i].key == loop->key && paces[i].chunk_ns != 0)
            return &paces[i];
    memmove(paces + 1, paces, (LOOP_PACES - 1) * sizeof *paces);
    *paces = (struct loop_pace){.key = loop->key, .chunk_ns = LOOP_QUICK_NS};
    return paces;
}

/* A pace slows at once, but only halves: a few quick chunks say little of the next. */
void loop_pace_note(struct loop_pace *pace, uint64_t chunks, uint64_t ns)
{
    uint64_t each = BASE_MIN(ns / chunks + 1, LOOP_QUICK_NS);
    pace->chunk_ns = BASE_MAX((uint32_t)each, pace->chunk_ns / 2);
}

void loop_pace_give_way(_Atomic uint64_t *taken, uint64_t end)
{
    uint64_t seen = atomic_load_explicit(taken, memory_order_relaxed);
    for (uint64_t expected = 0; seen < end && seen >= expected;) {
        expected = seen + TICKETS_A_LOOK;
        for (uint64_t began = base_clock_ns(); base_clock_ns() - began < LOOK_NS;)
            arch_cpu_relax();
        seen = atomic_load_explicit(taken, memory_order_relaxed);
    }
}
