/* The process's own domains and places, made on first use. */
#include "topo/topo.h"

#include "base/message.h"
#include "topo/calibration.h"
#include "topo/divide.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

struct layout {
    struct topo_domains domains;
    struct topo_places places;
};

/* The child of a job's fork turns from the second to the first. */
static struct layout machine_layout;
static struct layout job_layout;

static void apply_speeds(struct topo_domains *domains)
{
    const struct settings_speeds *speeds = &settings_get()->speeds;
    if (speeds->count == domains->count) {
        for (unsigned i = 0; i < domains->count; i++)
            domains->items[i].speed = speeds->values[i];
        domains->speeds_given = true;
    } else if (speeds->count > 0) {
        base_warn("ignoring OPENPOP_SPEEDS: it lists %u speeds, but expected %u, one for each domain",
                  speeds->count, domains->count);
    }
}

static void warn_of_unusable(const char *variable, const struct settings_cpu_list *list,
                             const struct topo_domains *domains, const struct settings_cpus *machine_cpus)
{
    struct settings_cpus usable = *machine_cpus;
    for (unsigned i = 0; i < domains->count; i++)
        settings_cpus_join(&usable, &domains->items[i].cpus);
    unsigned unusable = 0;
    int example = -1;
    for (unsigned i = 0; i < list->count; i++)
        if (settings_cpus_shared(&list->sets[i], &usable) == 0 && unusable++ == 0)
            example = settings_cpus_next(&list->sets[i], -1);
    if (unusable)
        base_warn("ignoring %u of the %u entries in %s: this process may use none of their CPUs (such as %d)",
                  unusable, list->count, variable, example);
}

static struct topo_places divide_places(const struct topo_machine *machine,
                                        const struct topo_domains *domains,
                                        const struct settings_division *division)
{
    return machine ? topo_divide_places(machine, domains, division)
                   : topo_divide_job_places(domains, division);
}

/* `machine` is NULL in a job. */
static void finish_layout(struct layout *layout, const struct topo_machine *machine)
{
    const struct settings *settings = settings_get();
    topo_calibration_apply(&layout->domains);
    apply_speeds(&layout->domains);
    if (settings->places.unit == SETTINGS_UNIT_UNSET)
        return;
    bool from_gomp = settings->places.list.sets == settings->cpu_affinity.list.sets;
    warn_of_unusable(from_gomp ? "GOMP_CPU_AFFINITY" : "OMP_PLACES", &settings->places.list, &layout->domains,
                     machine ? &machine->cpus : &layout->domains.items[0].cpus);
    layout->places = divide_places(machine, &layout->domains, &settings->places);
    if (layout->places.count == 0 && settings->bind_given) {
        free(layout->places.items);
        layout->places = divide_places(machine, &layout->domains,
                                       &(struct settings_division){.unit = SETTINGS_UNIT_THREADS});
    }
}

static void lay_out_machine(void)
{
    const struct topo_machine *machine = topo_machine();
    const struct settings_division *division = &settings_get()->domains;
    machine_layout.domains = topo_divide_domains(machine, division);
    warn_of_unusable("OPENPOP_DOMAINS", &division->list, &machine_layout.domains, &machine->cpus);
    finish_layout(&machine_layout, machine);
}

static void lay_out_job(void)
{
    job_layout.domains = topo_divide_job_domains(base_span);
    finish_layout(&job_layout, NULL);
}

static const struct layout *current_layout(void)
{
    static pthread_once_t machine_once = PTHREAD_ONCE_INIT;
    static pthread_once_t job_once = PTHREAD_ONCE_INIT;
    if (base_span) {
        pthread_once(&job_once, lay_out_job);
        return &job_layout;
    }
    pthread_once(&machine_once, lay_out_machine);
    return &machine_layout;
}

const struct topo_domains *topo_domains(void)
{
    return &current_layout()->domains;
}

const struct topo_places *topo_places(void)
{
    static const struct topo_places none;
    return settings_get()->places.unit == SETTINGS_UNIT_UNSET ? &none : &current_layout()->places;
}

enum topo_binding topo_binding(void)
{
    if (topo_places()->count > 0)
        return TOPO_BIND_PLACES;
    const struct settings *settings = settings_get();
    /* Without places, OMP_PROC_BIND can only have said false. */
    bool asked =
        (settings->domains.unit != SETTINGS_UNIT_UNSET || settings->balance) && !settings->bind_given;
    return asked || base_span ? TOPO_BIND_DOMAINS : TOPO_BIND_NOTHING;
}

unsigned topo_current_domain(void)
{
    struct settings_cpus here = {0};
    int cpu = sched_getcpu();
    if (cpu >= 0 && cpu < SETTINGS_MAX_CPUS)
        settings_cpus_add(&here, cpu);
    return topo_domain_holding(topo_domains(), base_span ? base_span->node() : 0, &here);
}
