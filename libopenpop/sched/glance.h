/* When to look again at a thread that takes turns with others by spinning. Pure, and needs no library.
 *
 * A look costs up to 20 us on a virtual machine, and a late one lets the thread spin. Turns tend to be alike,
 * so the first look of a turn is aimed at the time by which three in four of the earlier ones were over.
 * Further looks grow rarer. */
#ifndef OPENPOP_SCHED_GLANCE_H
#define OPENPOP_SCHED_GLANCE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

#define SCHED_GLANCE_LEAST_NS 20000U
#define SCHED_GLANCE_MOST_NS 1000000U

/* Zero it to begin. */
struct sched_glance {
    uint32_t extra_ns;  /* of a turn's first delay, above the least */
    uint32_t waited_ns; /* in this turn, up to the last look */
};

static inline uint32_t sched_glance_delay_ns(const struct sched_glance *glance)
{
    if (glance->waited_ns == 0)
        return SCHED_GLANCE_LEAST_NS + glance->extra_ns;
    return BASE_MAX(glance->waited_ns / 2, SCHED_GLANCE_LEAST_NS);
}

/* Takes in a look that came after that delay. If the thread was spinning, its turn is over. */
static inline void sched_glance_learn(struct sched_glance *glance, bool spinning)
{
    uint32_t delay_ns = sched_glance_delay_ns(glance), step = delay_ns / 48;
    if (glance->waited_ns == 0 && spinning)
        glance->extra_ns -= BASE_MIN(step, glance->extra_ns);
    else if (glance->waited_ns == 0)
        glance->extra_ns =
            BASE_MIN(glance->extra_ns + 3 * step, SCHED_GLANCE_MOST_NS - SCHED_GLANCE_LEAST_NS);
    glance->waited_ns = spinning ? 0 : BASE_MIN(glance->waited_ns + delay_ns, 2 * SCHED_GLANCE_MOST_NS);
}

#endif
