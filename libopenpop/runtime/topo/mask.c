#include "runtime/topo/mask.h"

#include "common/base/compiler.h"
#include "common/job/job.h"
#include "runtime/topo/quota.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static struct settings_cpus process_cpus;
static unsigned process_cpu_count;
/* Relaxed order is enough, because no other data depends on it. It stays even if the quota changes. */
static atomic_uint known_team_size;
static unsigned job_team_size; /* 0: the CPUs of every node */

struct settings_cpus topo_thread_cpus(void)
{
    struct settings_cpus cpus = {0};
    if (sched_getaffinity(0, sizeof cpus, (cpu_set_t *)&cpus) == 0 && !settings_cpus_is_empty(&cpus))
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
    /* In a job only the child of a fork uses this mask, and it runs on the origin's CPUs. */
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
