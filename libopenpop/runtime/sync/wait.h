/* Waiting for another thread: spin, then yield, then sleep. Any thread; errno stays as it was.
 *
 *     struct sync_spin spin = {0};
 *     while (!done())
 *         if (!sync_spin_step(&spin))
 *             sleep;
 *
 * Each thread learns from its yields whether it shares its core, and then stops spinning. OMP_WAIT_POLICY and
 * GOMP_SPINCOUNT bound the time before sleep. In a job there is only a very short spin, or a few yields on a
 * node with more threads than CPUs. */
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

/* Whether that time is the one in wakeup.h: on one machine, without those settings. */
bool sync_sleeps_by_the_clock(void);

/* Whether the caller's team is on several nodes. It then never yields, which would only delay the network. */
void sync_set_spread(bool spread);

/* Whether the caller's team exceeds the CPU quota. It then sleeps soon, as spinning uses up the team's time.
 */
void sync_set_over_quota(bool over);

bool sync_spin_between_bursts(struct sync_spin *spin);

/* Lets a moment pass. False, from then on, when it is better to sleep. */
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
