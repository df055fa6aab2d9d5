#include "node/coherence/arrivals.h"

#include "common/freestanding/freestanding.h"

#include <stdatomic.h>

/* Pages that lie this far apart share a mark. */
#define MARKS (UINT64_C(1) << 26)

/* A page's mark is the generation in which it last came, or 0. Relaxed: they only steer placement. */
static _Atomic uint8_t *marks;
static _Atomic unsigned restarts;

void coherence_arrivals_open(void)
{
    marks = freestanding_map(MARKS);
}

uint64_t coherence_arrivals_note(struct coherence_run run)
{
    uint8_t generation = (uint8_t)(1 + atomic_load_explicit(&restarts, memory_order_relaxed) % UINT8_MAX);
    uint64_t count = 0;
    for (uint64_t page = run.first; page < run.end; page++) {
        if (atomic_load_explicit(&marks[page % MARKS], memory_order_relaxed) != generation) {
            atomic_store_explicit(&marks[page % MARKS], generation, memory_order_relaxed);
            count++;
        }
    }
    return count;
}

void coherence_arrivals_restart(void)
{
    atomic_fetch_add_explicit(&restarts, 1, memory_order_relaxed);
}
