/* A CPU's speed, from the times at which a thread on it finished equal bursts of work. Pure; any thread.
 *
 * A competing process takes the CPU for milliseconds at a time. So the speed is the rate while running, times
 * the part of the time that the thread ran, and that part is averaged over whole time slices of both. */
#ifndef OPENPOP_POLICY_PACE_H
#define OPENPOP_POLICY_PACE_H

#include <stdbool.h>
#include <stdint.h>

struct policy_pace_mark {
    uint64_t time_ns;
    uint64_t running_ns;
};

/* Zero it to begin. */
struct policy_pace {
    uint64_t bursts; /* that no gap interrupted */
    struct policy_pace_mark now;
    unsigned gaps;
    uint64_t longest_gap_ns;
    struct policy_pace_mark first_gap; /* as it ended */
    struct policy_pace_mark last_gap;
};

/* Takes in a burst of well under half a millisecond that ended `time_ns` after the start. False when there
 * have been enough. */
bool policy_pace_add(struct policy_pace *pace, uint64_t time_ns);

/* Bursts a second; above 0. */
double policy_pace_speed(const struct policy_pace *pace);

#endif
