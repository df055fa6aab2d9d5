#include "common/trace/node.h"

#include "common/base/compiler.h"

#define CLOCK_TRIALS 4
#define CLOCK_READINGS 16
#define SUBJECTS 4096
/* After this many changes, a subject gets at most one record in each tick. */
#define FREE_CHANGES 64

struct trace_node trace_node;

static struct {
    _Atomic uint64_t digest;
    _Atomic uint32_t repeats, changes, tick;
} subjects[SUBJECTS];

void trace_measure_clock(void)
{
    trace_node.reading_ns = UINT64_MAX;
    for (unsigned trial = 0; trial < CLOCK_TRIALS; trial++) {
        uint64_t began = trace_host_now(), ended = began;
        for (unsigned i = 0; i < CLOCK_READINGS; i++)
            ended = trace_host_now();
        trace_node.reading_ns = BASE_MIN(trace_node.reading_ns, (ended - began) / CLOCK_READINGS);
    }
}

enum trace_change trace_change_of(uint64_t subject, uint64_t digest)
{
    __typeof__(&subjects[0]) known = &subjects[trace_hash(subject) % SUBJECTS];
    digest = subject ^ (digest + 1) * UINT64_C(0xbf58476d1ce4e5b9);
    if (known->digest == digest) {
        uint32_t repeats = ++known->repeats;
        return repeats & (repeats - 1) ? TRACE_UNCHANGED : TRACE_REPEATED;
    }
    if (known->changes >= FREE_CHANGES && known->tick == trace_tick())
        return TRACE_UNCHANGED;
    known->digest = digest;
    known->repeats = 1;
    known->changes++;
    known->tick = trace_tick();
    return TRACE_CHANGED;
}
