#include "runtime/policy/speeds.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/base/thread.h"
#include "common/job/job.h"
#include "runtime/heap/apart.h"
#include "runtime/policy/calibration.h"
#include "runtime/policy/pace.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

/* For a domain's speed, this many of its CPUs stand for all. */
#define SAMPLED_CPUS 8
/* A burst takes some 20 microseconds. */
#define BURST_STEPS 8192

/* The child of a job's fork has other domains, and starts afresh. */
static _Atomic(struct policy_speeds *) known;

static void forget_in_child(void)
{
    atomic_store_explicit(&known, NULL, memory_order_relaxed);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* Independent chains of integer and floating-point work, so that a core's width counts as well as its clock.
 */
__attribute__((noinline)) static void burst(void)
{
    volatile double seed = 1;
    double a = seed;
    double b = a + 1;
    uint64_t x = (uint64_t)a;
    uint64_t y = x + 1;
    for (unsigned step = 0; step < BURST_STEPS; step++) {
        a = a * 0.5 + 1;
        b = b * 0.25 + 2;
        x = (x ^ x >> 7) * 5 + step;
        y = (y ^ y << 9) + (x >> 3);
    }
    seed = a + b + (double)y;
}

static void *time_cpu(void *argument)
{
    struct policy_cpu *cpu = argument;
    unsigned number = cpu->number;
    if (job_current)
        job_current->migration.move(topo_domains()->items[cpu->domain].node);
    topo_bind_to_cpu(number);
    /* The first burst is not timed, because it fetches the pages. */
    burst();
    struct policy_pace pace = {0};
    uint64_t start = base_clock_ns();
    do
        burst();
    while (policy_pace_add(&pace, base_clock_ns() - start));
    cpu->speed = policy_pace_speed(&pace);
    if (job_current)
        job_current->migration.move(0);
    return NULL;
}

static bool can_measure(void)
{
    const struct settings *settings = settings_get();
    return !topo_domains()->speeds_given && !settings->hwloc_synthetic && !settings->hwloc_xml_file;
}

/* False, and the speeds are as they were, if the system refuses a thread. */
static bool measure(struct policy_cpu *cpus, unsigned count)
{
    int program_errno = errno;
    struct timer {
        pthread_t thread;
        struct policy_cpu cpu;
    } *timers = base_alloc(count, sizeof *timers);
    unsigned started = 0;
    for (; started < count; started++) {
        timers[started].cpu = cpus[started];
        if (base_thread_create(&timers[started].thread, BASE_HELPER_STACK, time_cpu, &timers[started].cpu) !=
            0)
            break;
    }
    for (unsigned i = 0; i < started; i++) {
        pthread_join(timers[i].thread, NULL);
        if (started == count)
            cpus[i] = timers[i].cpu;
    }
    free(timers);
    errno = program_errno;
    return started == count;
}

/* Up to `most` of each domain, evenly spaced. With `once`, leaves out those that an earlier domain has. */
static struct policy_cpu *list_cpus(unsigned most, bool once, unsigned *count)
{
    const struct topo_domains *domains = topo_domains();
    size_t room = 0;
    for (unsigned d = 0; d < domains->count; d++)
        room += domains->items[d].cpu_count;
    struct policy_cpu *cpus = base_alloc(room, sizeof *cpus);
    struct settings_cpus listed = {0};
    *count = 0;
    for (unsigned d = 0; d < domains->count; d++) {
        const struct topo_domain *domain = &domains->items[d];
        if (!once || (d > 0 && domain->node != domain[-1].node))
            listed = (struct settings_cpus){0};
        unsigned stride = (domain->cpu_count + most - 1) / most;
        unsigned rank = 0;
        SETTINGS_EACH_CPU (cpu, &domain->cpus) {
            if (rank++ % stride == 0 && !settings_cpus_has(&listed, cpu))
                cpus[(*count)++] = (struct policy_cpu){d, cpu, domain->speed};
        }
        settings_cpus_join(&listed, &domain->cpus);
    }
    return cpus;
}

static struct policy_speeds *make_speeds(enum policy_speeds_source source)
{
    struct policy_speeds *speeds = heap_alloc_apart(sizeof *speeds + topo_domains()->count * sizeof(double));
    speeds->source = source;
    return speeds;
}

/* Returns what is known afterwards. What it replaces is never freed: another thread may be reading it. */
static const struct policy_speeds *publish(struct policy_speeds *speeds)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    unsigned count = topo_domains()->count;
    double fastest = 0;
    for (unsigned d = 0; d < count; d++)
        fastest = BASE_MAX(fastest, speeds->of_domain[d]);
    for (unsigned d = 0; d < count; d++)
        speeds->of_domain[d] /= fastest;
    struct policy_speeds *old = atomic_load(&known);
    while (!old || old->source <= speeds->source)
        if (atomic_compare_exchange_weak(&known, &old, speeds))
            return speeds;
    heap_free(speeds);
    return old;
}

const struct policy_speeds *policy_speeds_known(void)
{
    const struct policy_speeds *found = atomic_load_explicit(&known, memory_order_acquire); /* publish */
    if (found)
        return found;
    const struct topo_domains *domains = topo_domains();
    struct policy_speeds *speeds = make_speeds(domains->speeds_given        ? POLICY_SPEEDS_GIVEN
                                               : domains->speeds_calibrated ? POLICY_SPEEDS_STORED
                                                                            : POLICY_SPEEDS_HINTED);
    for (unsigned d = 0; d < domains->count; d++)
        speeds->of_domain[d] = domains->items[d].speed;
    return publish(speeds);
}

/* Does nothing if some domain has none of the CPUs. */
static void publish_means(const struct policy_cpu *cpus, unsigned count)
{
    struct policy_speeds *speeds = make_speeds(POLICY_SPEEDS_MEASURED);
    for (unsigned d = 0, i = 0; d < topo_domains()->count; d++) {
        unsigned first = i;
        for (; i < count && cpus[i].domain == d; i++)
            speeds->of_domain[d] += cpus[i].speed;
        if (i == first) {
            heap_free(speeds);
            return;
        }
        speeds->of_domain[d] /= i - first;
    }
    publish(speeds);
}

const struct policy_speeds *policy_speeds(void)
{
    if (policy_speeds_known()->source != POLICY_SPEEDS_HINTED || !can_measure())
        return policy_speeds_known();
    unsigned count;
    struct policy_cpu *cpus = list_cpus(SAMPLED_CPUS, false, &count);
    if (measure(cpus, count))
        publish_means(cpus, count);
    free(cpus);
    return policy_speeds_known();
}

struct policy_cpu *policy_speeds_of_cpus(unsigned *count, enum policy_speeds_source *source)
{
    struct policy_cpu *cpus = list_cpus(SETTINGS_MAX_CPUS, true, count);
    *source = topo_domains()->speeds_given ? POLICY_SPEEDS_GIVEN : POLICY_SPEEDS_HINTED;
    if (can_measure() && measure(cpus, *count)) {
        *source = POLICY_SPEEDS_MEASURED;
        publish_means(cpus, *count);
    }
    double fastest = 0;
    for (unsigned i = 0; i < *count; i++)
        fastest = BASE_MAX(fastest, cpus[i].speed);
    for (unsigned i = 0; i < *count; i++)
        cpus[i].speed /= fastest;
    return cpus;
}

struct policy_prices policy_prices_of_job(void)
{
    double given_us = settings_get()->fault_period_us;
    double break_even_ns = given_us < 0 ? (double)policy_calibrated_break_even_ns() : 1000 * given_us;
    return (struct policy_prices){job_current ? (double)job_current->fault_cost_ns : 0, break_even_ns,
                                  given_us >= 0};
}
