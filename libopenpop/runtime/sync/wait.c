#include "runtime/sync/wait.h"

#include <sched.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/base/futex.h"
#include "common/job/job.h"
#include "runtime/settings/settings.h"
#include "runtime/sync/wakeup.h"

/* A thread that has its core to itself doubles its burst, so that it is seldom in a yield when its wait ends.
 */
#define SHORTEST_BURST 128U
#define MAX_DOUBLINGS 4
#define JOB_PAUSES 32
/* A hand-off by a yield costs one switch, and one by a futex two system calls and often a second switch. */
#define JOB_YIELDS 3
#define JOB_YIELDING_NS 30000

/* A thread that shares its core yields this many times without spinning, and then checks again. */
#define CROWDED_YIELDS 64
/* Where switches are not counted, a yield that takes this long must have been one. */
#define SURE_SWITCH_NS 20000

/* If no thread of the runtime returns from a yield on a CPU for this long, another process got a whole time
 * slice. A sleeping thread would have preempted it on waking. So threads on that CPU sleep instead of
 * yielding, for a multiple of the lost time. The multiple doubles if the loss recurs within SOON_LOSSES times
 * its length. */
#define SLICE_NS 500000
#define MAX_MULTIPLE 16
#define SOON_LOSSES 4
#define MAX_PENALTY_NS 100000000
#define SLEEPS_PER_LONG_BURST 8
/* About the processor time of a sleep and a wake-up. */
#define OVER_QUOTA_AWAKE_NS 20000

/* What this thread has learnt about its core. */
static _Thread_local struct {
    uint32_t crowded_yields;
    uint32_t doublings;
    uint32_t sleeps;
    bool is_spread, is_over_quota;
} core;

#define CPU_RECORDS 256

/* What the threads on one CPU have learnt together. Relaxed: these are hints, and CPUs may even share one. */
static struct cpu_record {
    _Alignas(ARCH_CACHE_LINE) _Atomic uint64_t yielded_at; /* 0 once a thread has come back from a yield */
    _Atomic uint64_t no_yield_before;
    _Atomic uint64_t multiple;
} cpu_records[CPU_RECORDS];

static struct cpu_record *own_cpu(void)
{
    _Static_assert(sizeof cpu_records <= JOB_SCRATCH_SIZE, "a node has records of its own");
    struct cpu_record *records = job_current ? job_current->messages.scratch : cpu_records;
    return &records[(unsigned)sched_getcpu() % CPU_RECORDS];
}

static uint64_t no_yield_before(const struct cpu_record *cpu)
{
    return atomic_load_explicit(&cpu->no_yield_before, memory_order_relaxed);
}

static uint64_t pause_limit(const struct settings *settings)
{
    if (settings->spin_count != SETTINGS_SPIN_DEFAULT)
        return (uint64_t)settings->spin_count;
    return settings->wait_policy == SETTINGS_WAIT_PASSIVE ? 0 : UINT64_MAX;
}

bool sync_sleeps_by_the_clock(void)
{
    const struct settings *settings = settings_get();
    return !job_current && settings->spin_count == SETTINGS_SPIN_DEFAULT &&
           settings->wait_policy == SETTINGS_WAIT_DEFAULT;
}

static bool begin_burst(struct sync_spin *spin, uint64_t limit)
{
    uint64_t burst = BASE_MIN(limit - spin->spent, SHORTEST_BURST << core.doublings);
    spin->pauses = core.crowded_yields > 0 ? 0 : (uint32_t)burst;
    spin->spent += burst;
    return true;
}

static void stop_yielding(struct cpu_record *cpu, uint64_t now, uint64_t lost)
{
    uint64_t multiple = 1;
    if (now < no_yield_before(cpu) + SOON_LOSSES * lost)
        multiple = 2 * atomic_load_explicit(&cpu->multiple, memory_order_relaxed);
    multiple = BASE_MIN(BASE_MAX(multiple, 1), MAX_MULTIPLE);
    atomic_store_explicit(&cpu->multiple, multiple, memory_order_relaxed);
    atomic_store_explicit(&cpu->no_yield_before, now + BASE_MIN(lost * multiple, MAX_PENALTY_NS),
                          memory_order_relaxed);
}

/* Returns how long the yield took. Time that went to other threads of the runtime does not count as lost. */
static uint64_t yield_core(uint64_t before)
{
    atomic_store_explicit(&own_cpu()->yielded_at, before, memory_order_relaxed);
    if (job_current)
        job_current->messages.yield();
    else
        sched_yield();
    struct cpu_record *cpu = own_cpu();
    uint64_t unseen_since = atomic_exchange_explicit(&cpu->yielded_at, 0, memory_order_relaxed);
    uint64_t now = base_clock_ns();
    if (unseen_since >= before && now >= unseen_since + SLICE_NS)
        stop_yielding(cpu, now, now - unseen_since);
    return now - before;
}

static long switches(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* Finds out whether the core is shared. The time alone does not tell, because on some virtual machines a
 * yield without a switch takes as long as a switch does elsewhere. */
static void yield_and_learn(uint64_t now)
{
    long before = switches();
    if (yield_core(now) >= SURE_SWITCH_NS || switches() != before) {
        core.crowded_yields = CROWDED_YIELDS;
        core.doublings = 0;
    } else if (core.doublings < MAX_DOUBLINGS) {
        core.doublings++;
    }
}

/* Two threads can fall into a cycle in which each goes to sleep before the other has woken. An occasional
 * long burst breaks it. */
static bool spin_before_sleep(struct sync_spin *spin)
{
    spin->spent = UINT64_MAX;
    spin->pauses = ++core.sleeps % SLEEPS_PER_LONG_BURST == 0 ? SHORTEST_BURST << MAX_DOUBLINGS : 0;
    return spin->pauses > 0;
}

void sync_set_spread(bool spread)
{
    core.is_spread = spread;
}

void sync_set_over_quota(bool over)
{
    core.is_over_quota = over;
}

static uint64_t awake_ns(void)
{
    return core.is_over_quota ? OVER_QUOTA_AWAKE_NS : sync_wakeup_known().awake_ns;
}

static bool step_in_job(struct sync_spin *spin, uint64_t limit)
{
    if (spin->spent >= limit)
        return false;
    if (core.is_spread || !job_current->messages.is_oversubscribed())
        return spin->spent == 0 && !job_current->crowded && begin_burst(spin, BASE_MIN(limit, JOB_PAUSES));
    uint64_t now = base_clock_ns();
    if (spin->since == 0)
        spin->since = now;
    if (now < no_yield_before(own_cpu()) ||
        (spin->spent >= JOB_YIELDS && now - spin->since > JOB_YIELDING_NS)) {
        spin->spent = UINT64_MAX;
        return false;
    }
    spin->spent++;
    yield_core(now);
    return true;
}

bool sync_spin_between_bursts(struct sync_spin *spin)
{
    uint64_t limit = pause_limit(settings_get());
    if (job_current)
        return step_in_job(spin, limit);
    if (spin->spent >= limit)
        return false;
    if (BASE_LIKELY(spin->spent == 0 && core.crowded_yields == 0))
        return begin_burst(spin, limit);

    uint64_t now = base_clock_ns();
    if (spin->since == 0)
        spin->since = now;
    if (sync_sleeps_by_the_clock() && (now < no_yield_before(own_cpu()) || now - spin->since > awake_ns())) {
        core.crowded_yields = 0;
        return spin_before_sleep(spin);
    }
    if (core.crowded_yields > 0) {
        core.crowded_yields--;
        yield_core(now);
    } else {
        yield_and_learn(now);
    }
    return begin_burst(spin, limit);
}

void sync_sleep(_Atomic uint32_t *word, uint32_t seen)
{
    if (job_current)
        job_current->messages.wait(word, seen);
    else if (base_futex_wait(word, seen) && sync_sleeps_by_the_clock())
        sync_wakeup_came(word, base_clock_ns());
}

void sync_wake(_Atomic uint32_t *word, int count)
{
    if (sync_sleeps_by_the_clock())
        sync_wakeup_sent(word, base_clock_ns());
    if (job_current)
        job_current->messages.wake(word, count);
    else
        base_futex_wake(word, count);
}
