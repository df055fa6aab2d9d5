#include "runtime/policy/pace.h"

#include "common/base/compiler.h"

/* A burst that takes this long lost the CPU. */
#define GAP_NS 500000
/* Longer than the 12 ms that Linux gives each of two threads on a CPU at most. */
#define QUIET_NS 16000000
#define DISTURBED_NS 40000000

bool policy_pace_add(struct policy_pace *pace, uint64_t time_ns)
{
    uint64_t took = time_ns - pace->now.time_ns;
    pace->now.time_ns = time_ns;
    if (took < GAP_NS) {
        pace->bursts++;
        pace->now.running_ns += took;
    } else {
        if (pace->gaps++ == 0)
            pace->first_gap = pace->now;
        pace->last_gap = pace->now;
        pace->longest_gap_ns = BASE_MAX(pace->longest_gap_ns, took);
    }
    return time_ns < (pace->gaps > 0 ? DISTURBED_NS : QUIET_NS);
}

static double running_part(const struct policy_pace *pace)
{
    uint64_t slices_ns = pace->last_gap.time_ns - pace->first_gap.time_ns;
    if (slices_ns >= pace->now.time_ns / 2)
        return (double)(pace->last_gap.running_ns - pace->first_gap.running_ns + 1) / (double)(slices_ns + 1);
    /* A gap that does not recur is an accident, unless it took most of the time. */
    uint64_t excused_ns = pace->longest_gap_ns < pace->now.time_ns / 2 ? pace->longest_gap_ns : 0;
    return (double)(pace->now.running_ns + 1) / (double)(pace->now.time_ns - excused_ns + 1);
}

double policy_pace_speed(const struct policy_pace *pace)
{
    if (pace->bursts == 0)
        return 1e9 / (double)(pace->now.time_ns + 1);
    return 1e9 * (double)pace->bursts / (double)(pace->now.running_ns + 1) * running_part(pace);
}
