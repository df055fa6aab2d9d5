#include "sync/wait.h"

#include <sched.h>

#include "base/compiler.h"
#include "base/span.h"
#include "os/clock.h"
#include "os/futex.h"
#include "settings/settings.h"

#define BURST_PAUSES 256
#define JOB_PAUSES 32
#define AWAKE_NS 2000000

/* A yield that takes this long let another thread run. */
#define SWITCH_NS 1000
/* After such a yield, so many waits skip their first burst. The next one tries spinning again. */
#define CROWDED_WAITS 64

/* A yield that takes this long gave a whole time slice away. A sleeper would have got the core back at once,
 * so yields stop for a multiple of the loss. */
#define SLICE_NS 500000
#define SLICE_PENALTY 16
#define MAX_PENALTY_NS 100000000

/* What this thread has learnt about its core. */
static _Thread_local struct {
    uint32_t crowded_waits;
    uint64_t no_yield_before;
} core;

static uint64_t pause_limit(const struct settings *settings)
{
    if (settings->spin_count != SETTINGS_SPIN_DEFAULT)
        return (uint64_t)settings->spin_count;
    return settings->wait_policy == SETTINGS_WAIT_PASSIVE ? 0 : UINT64_MAX;
}

static bool sleeps_by_the_clock(const struct settings *settings)
{
    return settings->spin_count == SETTINGS_SPIN_DEFAULT && settings->wait_policy == SETTINGS_WAIT_DEFAULT;
}

static bool begin_burst(struct sync_spin *spin, uint64_t pauses)
{
    spin->pauses = (uint32_t)pauses;
    spin->spent += pauses;
    return true;
}

/* Returns whether another thread ran meanwhile. */
static bool yield_core(uint64_t before)
{
    sched_yield();
    uint64_t took = os_clock_ns() - before;
    if (took >= SLICE_NS)
        core.no_yield_before = before + took + BASE_MIN(took * SLICE_PENALTY, MAX_PENALTY_NS);
    if (took < SWITCH_NS)
        core.crowded_waits = 0;
    return took >= SWITCH_NS;
}

bool sync_spin_between_bursts(struct sync_spin *spin)
{
    const struct settings *settings = settings_get();
    uint64_t limit = pause_limit(settings);
    if (base_span)
        limit = base_span->crowded ? 0 : BASE_MIN(limit, JOB_PAUSES);
    if (spin->spent >= limit)
        return false;

    uint64_t burst = BASE_MIN(limit - spin->spent, BURST_PAUSES);
    bool has_spun = spin->spent != 0;
    if (!has_spun) {
        if (BASE_LIKELY(core.crowded_waits == 0))
            return begin_burst(spin, burst);
        core.crowded_waits--;
    }

    uint64_t now = os_clock_ns();
    if (spin->since == 0)
        spin->since = now;
    if (sleeps_by_the_clock(settings) && (now < core.no_yield_before || now - spin->since > AWAKE_NS)) {
        spin->spent = UINT64_MAX;
        return false;
    }
    if (!yield_core(now))
        return begin_burst(spin, burst);
    if (has_spun)
        core.crowded_waits = CROWDED_WAITS;
    spin->spent += burst;
    return true;
}

void sync_sleep(_Atomic uint32_t *word, uint32_t seen)
{
    if (base_span)
        base_span->wait(word, seen);
    else
        os_futex_wait(word, seen);
}

void sync_wake(_Atomic uint32_t *word, int count)
{
    if (base_span)
        base_span->wake(word, count);
    else
        os_futex_wake(word, count);
}
