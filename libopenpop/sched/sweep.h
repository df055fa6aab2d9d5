/* The break-even that follows from a sweep of operations a byte. Pure; any thread. */
#ifndef OPENPOP_SCHED_SWEEP_H
#define OPENPOP_SCHED_SWEEP_H

#include <stdint.h>

/* A gain below this is within the noise of a short measurement. */
#define SCHED_SWEEP_GAIN 1.1

struct sched_sweep_point {
    double fault_period_ns;
    double speedup; /* of all nodes over the best one */
};

/* The fault period at which the speed-up reaches SCHED_SWEEP_GAIN and keeps it at the next point; 0 if it
 * never does. The points come in order of rising work. */
uint64_t sched_sweep_break_even_ns(const struct sched_sweep_point *points, unsigned count);

#endif
