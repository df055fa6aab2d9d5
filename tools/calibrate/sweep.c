#include "tools/calibrate/sweep.h"

uint64_t calibrate_sweep_break_even_ns(const struct calibrate_sweep_point *points, unsigned count)
{
    for (unsigned i = 0; i + 1 < count; i++) {
        if (points[i].speedup < CALIBRATE_SWEEP_GAIN || points[i + 1].speedup < CALIBRATE_SWEEP_GAIN)
            continue;
        if (i == 0)
            return (uint64_t)points[0].fault_period_ns;
        struct calibrate_sweep_point below = points[i - 1];
        double part = (CALIBRATE_SWEEP_GAIN - below.speedup) / (points[i].speedup - below.speedup);
        return (uint64_t)(below.fault_period_ns + part * (points[i].fault_period_ns - below.fault_period_ns));
    }
    return 0;
}
