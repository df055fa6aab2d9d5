/* When to look again at a thread that takes turns with others by spinning. Pure, and needs no library.
 *
 * A look costs up to 20 us on a virtual machine, and a late one lets the thread spin. Turns tend to be alike,
 * so the first look of a turn is aimed at the time by which three in four of the earlier ones were over.
 * Further looks grow rarer. */
#ifndef OPENPOP_SPIN_SAMPLE_H
#define OPENPOP_SPIN_SAMPLE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/base/compiler.h"

#define SPIN_SAMPLE_LEAST_NS 20000U
#define SPIN_SAMPLE_MOST_NS 1000000U

/* Zero it to begin. */
struct spin_sample {
    uint32_t extra_ns;  /* of a turn's first delay, above the least */
    uint32_t waited_ns; /* in this turn, up to the last look */
};

static inline uint32_t spin_sample_delay_ns(const struct spin_sample *glance)
{
    if (glance->waited_ns == 0)
        return SPIN_SAMPLE_LEAST_NS + glance->extra_ns;
    return BASE_MAX(glance->waited_ns / 2, SPIN_SAMPLE_LEAST_NS);
}

/* Takes in a look that came after that delay. If the thread was spinning, its turn is over. */
static inline void spin_sample_learn(struct spin_sample *glance, bool spinning)
{
    uint32_t delay_ns = spin_sample_delay_ns(glance), step = delay_ns / 48;
    if (glance->waited_ns == 0 && spinning)
        glance->extra_ns -= BASE_MIN(step, glance->extra_ns);
    else if (glance->waited_ns == 0)
        glance->extra_ns = BASE_MIN(glance->extra_ns + 3 * step, SPIN_SAMPLE_MOST_NS - SPIN_SAMPLE_LEAST_NS);
    glance->waited_ns = spinning ? 0 : BASE_MIN(glance->waited_ns + delay_ns, 2 * SPIN_SAMPLE_MOST_NS);
}

#endif
