/* The break-even that follows from a sweep of operations a byte. Pure; any thread. */
#ifndef OPENPOP_CALIBRATE_SWEEP_H
#define OPENPOP_CALIBRATE_SWEEP_H

#include <stdint.h>

/* A gain below this is within the noise of a short measurement. */
#define CALIBRATE_SWEEP_GAIN 1.1

struct calibrate_sweep_point {
    double fault_period_ns;
    double speedup; /* of all nodes over the best one */
};

/* The fault period at which the speed-up reaches CALIBRATE_SWEEP_GAIN and keeps it at the next point; 0 if it
 * never does. The points come in order of rising work. */
uint64_t calibrate_sweep_break_even_ns(const struct calibrate_sweep_point *points, unsigned count);

#endif
