#include "node/process/clock.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/collective/rpc.h"
#include "node/process/usage.h"

#include <string.h>

/* Two machines' clocks drift apart by some microseconds in this time. */
#define CHECK_PERIOD_NS 100000000

enum {
    CLOCKS = CLOCK_TAI + 1,
    /* Some tens of microseconds, for which the cycle counter stands in for the kernel's clock. */
    TRUSTED_CYCLES = 1 << 17,
    /* A reading of that clock that takes longer was interrupted. */
    PROMPT_CYCLES = TRUSTED_CYCLES / 8,
    /* Over so many cycles, the counter's rate is measured to a thousandth. */
    CALIBRATION_CYCLES = PROMPT_CYCLES << 10
};

/* The origin's reply: each of its clocks, or 0 for one that is not a time of day or an uptime. */
struct readings {
    uint64_t ns[CLOCKS];
};

/* On the other nodes. */
static struct freestanding_lock lock;
static uint64_t offset;  /* the job's monotonic time less this node's, modulo 2^64 */
static uint64_t latest;  /* time that any thread has seen here */
static uint64_t checked; /* this node's time when the origin was last asked; 0 before that */
static struct readings origin;
static struct sample {
    uint64_t cycles, ns;
} first_sample, last_sample;
static uint64_t ns_per_cycle; /* a freestanding_ratio; 0 until it is known */

static void on_time(const struct transport_message *message)
{
    struct readings readings = {0};
    for (clockid_t clock = 0; clock < CLOCKS; clock++)
        if (clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID && clock != CLOCK_MONOTONIC)
            readings.ns[clock] = arch_clock_ns(clock);
    /* Read last, so that times derived from the other clocks are never ahead of the origin's. */
    readings.ns[CLOCK_MONOTONIC] = arch_now_ns();
    _Static_assert(sizeof readings <= THREAD_REPLY_SIZE, "the readings fit a reply");
    collective_rpc_reply(message, &readings, sizeof readings);
}

/* The origin has read its clock between our two readings, which bounds the offset. An offset within the
 * bounds is kept. Otherwise the lower bound is taken: a thread that migrates home must not see the time go
 * back. */
static void check_with_origin(struct thread *thread)
{
    uint64_t asked = arch_now_ns();
    collective_rpc(thread, 0, TRANSPORT_TIME, NULL, 0);
    uint64_t answered = arch_now_ns();
    freestanding_lock(&lock);
    memcpy(&origin, thread->reply, sizeof origin);
    uint64_t lowest = origin.ns[CLOCK_MONOTONIC] - answered;
    if (offset - lowest > answered - asked)
        offset = lowest;
    checked = answered;
    freestanding_unlock(&lock);
}

/* With `lock`. This node's vDSO has been replaced and a system call is slow, so the cycle counter
 * extrapolates from the last reading. */
static uint64_t own_now(void)
{
    uint64_t before = arch_cycle_count(), passed = before - last_sample.cycles;
    if (passed < TRUSTED_CYCLES && ns_per_cycle > 0)
        return last_sample.ns + freestanding_scale(passed, ns_per_cycle);
    uint64_t ns = arch_now_ns(), after = arch_cycle_count();
    if (after - before >= PROMPT_CYCLES)
        return ns;
    last_sample = (struct sample){after, ns};
    passed = after - first_sample.cycles;
    if (first_sample.ns && passed < CALIBRATION_CYCLES)
        return ns;
    if (first_sample.ns)
        ns_per_cycle = freestanding_ratio(ns - first_sample.ns, passed);
    first_sample = last_sample;
    return ns;
}

/* With `lock`. */
static uint64_t job_time(uint64_t own_time)
{
    latest = BASE_MAX(latest, own_time + offset);
    return latest;
}

uint64_t process_clock_now(void)
{
    if (transport_node == 0)
        return arch_now_ns();
    freestanding_lock(&lock);
    uint64_t seen = latest;
    freestanding_unlock(&lock);
    return seen;
}

void process_clock_reach(uint64_t time)
{
    if (transport_node == 0) {
        /* Drift can put another node microseconds ahead. */
        while (arch_now_ns() < time)
            continue;
        return;
    }
    freestanding_lock(&lock);
    latest = BASE_MAX(latest, time);
    freestanding_unlock(&lock);
}

uint64_t process_clock_read(struct thread *thread, clockid_t clock)
{
    if (transport_node == 0 || clock < 0 || clock >= CLOCKS)
        return 0;
    if (clock == CLOCK_THREAD_CPUTIME_ID)
        return process_usage_own_ns(thread);
    freestanding_lock(&lock);
    uint64_t now = own_now();
    if (!checked || (int64_t)(now - checked) > CHECK_PERIOD_NS) {
        freestanding_unlock(&lock);
        check_with_origin(thread);
        freestanding_lock(&lock);
        now = own_now();
    }
    uint64_t ns = origin.ns[clock] ? job_time(now) - origin.ns[CLOCK_MONOTONIC] + origin.ns[clock] : 0;
    freestanding_unlock(&lock);
    return ns;
}

void process_clock_open(void)
{
    transport_progress_handle(TRANSPORT_TIME, sizeof(struct collective_rpc_header), on_time);
}
