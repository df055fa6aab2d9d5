/* Waiting for another thread: spin, then yield, then sleep. Any thread; errno is preserved.
 *
 *     struct sync_spin spin = {0};
 *     while (!done())
 *         if (!sync_spin_step(&spin))
 *             sleep;
 *
 * A thread spins in bursts of pause instructions, with a yield between two bursts. If a yield shows that it
 * shares its core, it stops spinning and only yields. OMP_WAIT_POLICY and GOMP_SPINCOUNT bound the time
 * before sleep. In a job there is only a very short spin, or a few yields on a node with more threads than
 * CPUs. */
#ifndef OPENPOP_SYNC_WAIT_H
#define OPENPOP_SYNC_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arch/cpu.h"

/* Zero it for each wait. */
struct sync_spin {
    uint32_t pauses; /* left in this burst */
    uint64_t spent;  /* pauses so far; a yield counts as a burst */
    uint64_t since;  /* the time of the first yield */
};

/* Whether the time before sleep comes from wakeup.h. That holds on one machine, without those two settings.
 */
bool sync_sleeps_by_the_clock(void);

/* Tells whether the caller's team is on several nodes. It then never yields, which would delay messages. */
void sync_set_spread(bool spread);

/* Tells whether the caller's team exceeds the CPU quota. It then sleeps soon, since spinning uses up quota.
 */
void sync_set_over_quota(bool over);

bool sync_spin_between_bursts(struct sync_spin *spin);

/* Pauses or yields once. Returns false, from then on, when it is better to sleep. */
static inline bool sync_spin_step(struct sync_spin *spin)
{
    if (spin->pauses == 0)
        return sync_spin_between_bursts(spin);
    spin->pauses--;
    arch_cpu_relax();
    return true;
}

/* Futexes that also work in a job. A sleep may end early. Waking a word that has been freed is harmless. */
void sync_sleep(_Atomic uint32_t *word, uint32_t seen);
void sync_wake(_Atomic uint32_t *word, int count);

#endif
