/* Binds threads to places and domains. */
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/topo/topo.h"

#include <errno.h>
#include <sched.h>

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

/* In a job, sched_getaffinity reports only a binding to a place, as it would under libgomp. */
static void bind_to(struct settings_cpus cpus, int place_node)
{
    if (job_current) {
        job_current->migration.bind(cpus.words, place_node);
        return;
    }
    settings_cpus_keep(&cpus, topo_process_cpus());
    /* Where none of the CPUs exists, the thread must at least lose its earlier binding. */
    set_mask(!settings_cpus_is_empty(&cpus) ? &cpus : topo_process_cpus());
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
