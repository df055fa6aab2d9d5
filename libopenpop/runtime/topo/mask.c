/* Affinity masks: the process's, how many threads it is worth, and binding. */
#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/machine.h"
#include "runtime/topo/quota.h"
#include "runtime/topo/topo.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static struct settings_cpus process_cpus;
static unsigned process_cpu_count;
/* Relaxed: the number is all there is. It stays, even if the quota changes. */
static atomic_uint known_team_size;
static unsigned job_team_size; /* 0: the CPUs of every node */

struct settings_cpus topo_thread_cpus(void)
{
    struct settings_cpus cpus = {0};
    if (sched_getaffinity(0, sizeof cpus, (cpu_set_t *)&cpus) == 0 && settings_cpus_next(&cpus, -1) >= 0)
        return cpus;
    /* A sandbox may refuse the call. */
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    for (long cpu = 0; cpu < SETTINGS_MAX_CPUS && cpu < BASE_MAX(online, 1); cpu++)
        settings_cpus_add(&cpus, cpu);
    return cpus;
}

static struct settings_cpus node_cpus(unsigned node)
{
    struct settings_cpus cpus = {0};
    for (unsigned i = 0; i < job_current->domain_count; i++)
        if (job_current->domains[i].node == node)
            for (unsigned word = 0; word < JOB_MAX_CPUS / 64; word++)
                cpus.words[word] |= job_current->domains[i].cpus[word];
    return cpus;
}

void topo_record_mask(void)
{
    atomic_store_explicit(&known_team_size, 0, memory_order_relaxed);
    /* In a job they serve the child of a fork, which has the origin's CPUs alone. */
    process_cpus = job_current ? node_cpus(0) : topo_thread_cpus();
    process_cpu_count = settings_cpus_count(&process_cpus);
}

static void record_first_mask(void)
{
    if (process_cpu_count == 0)
        topo_record_mask();
}

void topo_startup(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, record_first_mask);
}

const struct settings_cpus *topo_process_cpus(void)
{
    topo_startup();
    return &process_cpus;
}

static struct settings_cpus shown(struct settings_cpus cpus, unsigned node)
{
    if (job_current)
        job_current->migration.number_cpus(cpus.words, node);
    return cpus;
}

struct settings_cpus topo_shown_place(unsigned place)
{
    return shown(topo_places()->items[place].cpus, topo_places()->items[place].node);
}

struct settings_cpus topo_shown_process(void)
{
    return job_current ? shown((struct settings_cpus){0}, 0) : *topo_process_cpus();
}

static unsigned job_cpu_count(void)
{
    /* Relaxed: whoever finds 0 stores the same number. */
    static atomic_uint known;
    unsigned count = atomic_load_explicit(&known, memory_order_relaxed);
    if (count)
        return count;
    for (unsigned node = 0; node < job_current->node_count; node++) {
        struct settings_cpus cpus = node_cpus(node);
        count += settings_cpus_count(&cpus);
    }
    atomic_store_explicit(&known, count, memory_order_relaxed);
    return count;
}

unsigned topo_cpu_count(void)
{
    if (job_current)
        return job_cpu_count();
    topo_startup();
    return process_cpu_count;
}

void topo_size_team_for_node(unsigned node)
{
    struct settings_cpus cpus = node_cpus(node);
    job_team_size = settings_cpus_count(&cpus);
}

unsigned topo_default_team_size(void)
{
    if (job_current)
        return job_team_size ? job_team_size : job_cpu_count();
    unsigned size = atomic_load_explicit(&known_team_size, memory_order_relaxed);
    if (BASE_LIKELY(size))
        return size;
    unsigned cpus = topo_cpu_count();
    unsigned quota = cpus > 1 ? topo_quota_cpus("") : 1;
    unsigned fresh = BASE_MIN(cpus, quota);
    return atomic_compare_exchange_strong(&known_team_size, &size, fresh) ? fresh : size;
}

static void set_mask(const struct settings_cpus *cpus)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    int saved = errno;
    if (sched_setaffinity(0, sizeof *cpus, (const cpu_set_t *)cpus) != 0 &&
        !atomic_flag_test_and_set(&warned))
        base_warn("cannot bind a thread to the CPUs from %d on (%m); it runs unbound",
                  settings_cpus_next(cpus, -1));
    errno = saved;
}

void topo_unbind(void)
{
    if (job_current)
        job_current->migration.bind(NULL, topo_binding() == TOPO_BIND_PLACES ? 0 : -1);
    else
        set_mask(topo_process_cpus());
}

/* In a job only places show in the program's mask, as they alone do under libgomp. */
static void bind_to(struct settings_cpus cpus, int place_node)
{
    if (job_current) {
        job_current->migration.bind(cpus.words, place_node);
        return;
    }
    settings_cpus_keep(&cpus, topo_process_cpus());
    /* Where none of the CPUs exists, the thread must at least lose its earlier binding. */
    set_mask(settings_cpus_next(&cpus, -1) >= 0 ? &cpus : topo_process_cpus());
}

void topo_bind_to_place(unsigned place)
{
    BASE_ASSERT(place < topo_places()->count);
    bind_to(topo_places()->items[place].cpus, (int)topo_places()->items[place].node);
}

void topo_bind_to_domain(unsigned domain)
{
    BASE_ASSERT(domain < topo_domains()->count);
    bind_to(topo_domains()->items[domain].cpus, -1);
}

void topo_bind_to_cpu(unsigned cpu)
{
    struct settings_cpus cpus = {0};
    settings_cpus_add(&cpus, cpu);
    bind_to(cpus, -1);
}
