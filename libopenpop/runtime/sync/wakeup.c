#include "runtime/sync/wakeup.h"

#include <stdatomic.h>

#include "common/arch/cpu.h"
#include "common/base/compiler.h"

/* Staying awake for this many latencies makes a wake-up add at most 2% to a wait, nine times in ten. */
#define AWAKE_LATENCIES 50
#define LEAST_AWAKE_NS UINT64_C(200000)
#define MOST_AWAKE_NS UINT64_C(20000000)
#define FIRST_AWAKE_NS 2000000
/* On a busy machine a wake-up includes the wait for a CPU, which spinning would only make longer. */
#define MOST_ESTIMATED_AWAKE_NS UINT64_C(3000000)
#define WORD_BITS 6

/* All accesses are relaxed. A race spoils one sample at most, and the result affects only speed. */
static struct {
    _Alignas(ARCH_CACHE_LINE) _Atomic uint64_t awake_ns;
    _Atomic uint64_t latency_ns;
    _Atomic bool calibrated;
    _Alignas(ARCH_CACHE_LINE) _Atomic unsigned taken;
    _Atomic uint64_t samples[SYNC_WAKEUP_SAMPLES];
    _Atomic uint64_t sent_at[1 << WORD_BITS];
} wakeups = {.awake_ns = FIRST_AWAKE_NS};

struct sync_wakeup sync_wakeup_known(void)
{
    return (struct sync_wakeup){atomic_load_explicit(&wakeups.awake_ns, memory_order_relaxed),
                                atomic_load_explicit(&wakeups.latency_ns, memory_order_relaxed),
                                atomic_load_explicit(&wakeups.calibrated, memory_order_relaxed)};
}

uint64_t sync_wakeup_awake_ns_for(uint64_t latency_ns)
{
    return BASE_MIN(BASE_MAX(AWAKE_LATENCIES * latency_ns, LEAST_AWAKE_NS), MOST_AWAKE_NS);
}

void sync_wakeup_calibrate(uint64_t awake_ns)
{
    atomic_store_explicit(&wakeups.calibrated, true, memory_order_relaxed);
    atomic_store_explicit(&wakeups.awake_ns, awake_ns, memory_order_relaxed);
}

static _Atomic uint64_t *sent_at(const void *word)
{
    return &wakeups.sent_at[(uintptr_t)word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - WORD_BITS)];
}

void sync_wakeup_sent(const void *word, uint64_t now_ns)
{
    atomic_store_explicit(sent_at(word), now_ns, memory_order_relaxed);
}

/* The second longest sample stands for the 90th percentile. */
static void estimate(void)
{
    uint64_t longest = 0, second = 0;
    for (unsigned i = 0; i < SYNC_WAKEUP_SAMPLES; i++) {
        uint64_t sample = atomic_load_explicit(&wakeups.samples[i], memory_order_relaxed);
        second = BASE_MAX(second, BASE_MIN(sample, longest));
        longest = BASE_MAX(longest, sample);
    }
    atomic_store_explicit(&wakeups.latency_ns, second, memory_order_relaxed);
    atomic_store_explicit(&wakeups.awake_ns,
                          BASE_MIN(sync_wakeup_awake_ns_for(second), MOST_ESTIMATED_AWAKE_NS),
                          memory_order_relaxed);
}

void sync_wakeup_came(const void *word, uint64_t now_ns)
{
    uint64_t sent_ns = atomic_load_explicit(sent_at(word), memory_order_relaxed);
    if (sent_ns == 0 || sent_ns >= now_ns || atomic_load_explicit(&wakeups.calibrated, memory_order_relaxed))
        return;
    unsigned index = atomic_fetch_add_explicit(&wakeups.taken, 1, memory_order_relaxed) % SYNC_WAKEUP_SAMPLES;
    atomic_store_explicit(&wakeups.samples[index], now_ns - sent_ns, memory_order_relaxed);
    if (index == SYNC_WAKEUP_SAMPLES - 1)
        estimate();
}
