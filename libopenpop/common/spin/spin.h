/* Tells from samples of its registers whether a thread spins. Pure, and needs no library.
 *
 * A loop that has changed neither a register nor its frame between two looks is waiting for another thread.
 * From then on one look at that loop is enough. But a thread that had no CPU in between stands still too, so
 * that belief runs out, and lasts longer each time that it is confirmed. */
#ifndef OPENPOP_SPIN_SPIN_H
#define OPENPOP_SPIN_SPIN_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/compiler.h"

#define SPIN_LOOPS 8
/* The longest spin loop, in bytes of code. */
#define SPIN_REACH 24
#define SPIN_MOST_BELIEF 1024

/* Zero it to begin. */
struct spin_spin {
    uintptr_t pc; /* of the last look; 0 if the thread has waited since */
    uint64_t digest;
    unsigned found; /* loops so far */
    struct spin_loop {
        uintptr_t pc;
        unsigned belief, looks_left;
    } loops[SPIN_LOOPS];
};

static inline bool spin_is_near(uintptr_t a, uintptr_t b)
{
    return a - b + SPIN_REACH <= (uintptr_t)2 * SPIN_REACH;
}

/* After true, the thread is taken to wait before the next look. */
static inline bool spin_look(struct spin_spin *spin, uintptr_t pc, uint64_t digest)
{
    struct spin_loop *loop = spin->loops, *end = loop + SPIN_LOOPS;
    while (loop < end && !spin_is_near(pc, loop->pc))
        loop++;
    bool believed = loop < end && loop->looks_left > 0;
    bool stands_still = digest == spin->digest && spin_is_near(pc, spin->pc);
    if (believed) {
        loop->looks_left--;
    } else if (stands_still) {
        if (loop == end) {
            loop = &spin->loops[spin->found++ % SPIN_LOOPS];
            *loop = (struct spin_loop){.pc = pc};
        }
        loop->looks_left = loop->belief = BASE_MIN(2 * loop->belief + 2, SPIN_MOST_BELIEF);
    } else if (loop < end && spin_is_near(pc, spin->pc)) {
        loop->belief = 0;
    }
    spin->pc = believed || stands_still ? 0 : pc;
    spin->digest = digest;
    return believed || stands_still;
}

#endif
