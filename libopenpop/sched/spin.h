/* Tells from samples of its registers whether a thread spins. Pure, and needs no library.
 *
 * A loop that has changed neither a register nor its frame between two looks is waiting for another thread.
 * From then on one look at that loop is enough. But a thread that had no CPU in between stands still too, so
 * that belief runs out, and lasts longer each time that it is confirmed. */
#ifndef OPENPOP_SCHED_SPIN_H
#define OPENPOP_SCHED_SPIN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

#define SCHED_SPIN_LOOPS 8
/* The longest spin loop, in bytes of code. */
#define SCHED_SPIN_REACH 24
#define SCHED_SPIN_MOST_BELIEF 1024

/* Zero it to begin. */
struct sched_spin {
    uintptr_t pc; /* of the last look; 0 if the thread has waited since */
    uint64_t digest;
    unsigned found; /* loops so far */
    struct sched_spin_loop {
        uintptr_t pc;
        unsigned belief, looks_left;
    } loops[SCHED_SPIN_LOOPS];
};

static inline bool sched_spin_is_near(uintptr_t a, uintptr_t b)
{
    return a - b + SCHED_SPIN_REACH <= (uintptr_t)2 * SCHED_SPIN_REACH;
}

/* After true, the thread is taken to wait before the next look. */
static inline bool sched_spin_look(struct sched_spin *spin, uintptr_t pc, uint64_t digest)
{
    struct sched_spin_loop *loop = spin->loops, *end = loop + SCHED_SPIN_LOOPS;
    while (loop < end && !sched_spin_is_near(pc, loop->pc))
        loop++;
    bool believed = loop < end && loop->looks_left > 0;
    bool stands_still = digest == spin->digest && sched_spin_is_near(pc, spin->pc);
    if (believed) {
        loop->looks_left--;
    } else if (stands_still) {
        if (loop == end) {
            loop = &spin->loops[spin->found++ % SCHED_SPIN_LOOPS];
            *loop = (struct sched_spin_loop){.pc = pc};
        }
        loop->looks_left = loop->belief = BASE_MIN(2 * loop->belief + 2, SCHED_SPIN_MOST_BELIEF);
    } else if (loop < end && sched_spin_is_near(pc, spin->pc)) {
        loop->belief = 0;
    }
    spin->pc = believed || stands_still ? 0 : pc;
    spin->digest = digest;
    return believed || stands_still;
}

#endif
