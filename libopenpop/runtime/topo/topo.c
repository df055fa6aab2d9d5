/* The process's own domains and places, made on first use. */
#include "runtime/topo/topo.h"

#include "common/base/message.h"
#include "runtime/topo/divide.h"
#include "runtime/topo/machine.h"
#include "runtime/topo/select.h"

#include <pthread.h>
#include <stdlib.h>

struct layout {
    struct topo_domains domains;
    struct topo_places places;
    /* These are separate because a job may need its domains before the settings are complete. */
    pthread_once_t domains_once;
    pthread_once_t places_once;
};

#define EMPTY_LAYOUT ((struct layout){.domains_once = PTHREAD_ONCE_INIT, .places_once = PTHREAD_ONCE_INIT})

/* The child of a job's fork is not part of the job, and switches to machine_layout. */
static struct layout machine_layout = EMPTY_LAYOUT;
static struct layout job_layout = EMPTY_LAYOUT;
static struct topo_machine used_machine;
static struct settings_cpus subset;
static topo_calibrator *calibrator;

void topo_set_subset(const struct settings_cpus *cpus)
{
    subset = *cpus;
}

void topo_set_calibrator(topo_calibrator *function)
{
    calibrator = function;
}

static void apply_speeds(struct topo_domains *domains)
{
    if (calibrator)
        calibrator(domains);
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

static const char *variable_of_places(const struct settings *settings)
{
    if (settings->affinity.type != SETTINGS_AFFINITY_UNSET)
        return "KMP_AFFINITY";
    return settings->places.list.sets == settings->cpu_affinity.list.sets ? "GOMP_CPU_AFFINITY"
                                                                          : "OMP_PLACES";
}

/* `machine` is NULL in a job. */
static void lay_out_places(struct layout *layout, const struct topo_machine *machine)
{
    const struct settings *settings = settings_get();
    warn_of_unusable(variable_of_places(settings), &settings->places.list, &layout->domains,
                     machine ? &machine->cpus : &layout->domains.items[0].cpus);
    struct settings_division division = settings->places;
    bool selects = machine && settings->affinity.type != SETTINGS_AFFINITY_UNSET &&
                   settings->proc_bind.values[0] == SETTINGS_BIND_IN_TURN;
    if (selects)
        division = (struct settings_division){.unit = SETTINGS_UNIT_LIST,
                                              .list = topo_select_places(machine, &settings->affinity)};
    layout->places = topo_divide_places(machine, &layout->domains, &division);
    if (selects)
        free(division.list.sets);
    if (layout->places.count == 0 && settings->bind_given) {
        free(layout->places.items);
        layout->places = topo_divide_places(machine, &layout->domains,
                                            &(struct settings_division){.unit = SETTINGS_UNIT_THREADS});
    }
}

static struct topo_machine usable_machine(void)
{
    const struct settings *settings = settings_get();
    const struct topo_machine *machine = topo_machine();
    struct settings_cpus cpus = machine->cpus;
    if (!settings_cpus_is_empty(&subset))
        settings_cpus_keep(&cpus, &subset);
    /* The child of a fork may have narrowed its mask since the machine was loaded. */
    if (!settings->hwloc_synthetic && !settings->hwloc_xml_file)
        settings_cpus_keep(&cpus, topo_process_cpus());
    return topo_select_part(machine, settings_cpus_is_empty(&cpus) ? &machine->cpus : &cpus);
}

static void lay_out_machine(void)
{
    used_machine = usable_machine();
    const struct settings_division *division = &settings_get()->domains;
    machine_layout.domains = topo_divide_domains(&used_machine, division);
    warn_of_unusable("OPENPOP_DOMAINS", &division->list, &machine_layout.domains, &used_machine.cpus);
    apply_speeds(&machine_layout.domains);
}

static void lay_out_job(void)
{
    job_layout.domains = topo_divide_job_domains(job_current);
    apply_speeds(&job_layout.domains);
}

static struct layout *current_layout(void)
{
    return job_current ? &job_layout : &machine_layout;
}

const struct topo_domains *topo_domains(void)
{
    /* A machine's domains depend on the process's mask. */
    if (!job_current)
        settings_complete();
    pthread_once(&current_layout()->domains_once, job_current ? lay_out_job : lay_out_machine);
    return &current_layout()->domains;
}

static void lay_out_current_places(void)
{
    topo_domains();
    lay_out_places(current_layout(), job_current ? NULL : &used_machine);
}

const struct topo_places *topo_places(void)
{
    static const struct topo_places none;
    if (settings_complete()->places.unit == SETTINGS_UNIT_UNSET)
        return &none;
    pthread_once(&current_layout()->places_once, lay_out_current_places);
    return &current_layout()->places;
}

void topo_forget_layout(void)
{
    machine_layout = EMPTY_LAYOUT;
}

enum topo_binding topo_binding(void)
{
    if (topo_places()->count > 0)
        return TOPO_BIND_PLACES;
    const struct settings *settings = settings_get();
    /* If OMP_PROC_BIND was given and there are no places, its value was false. */
    bool asked =
        (settings->domains.unit != SETTINGS_UNIT_UNSET || settings->balance) && !settings->bind_given;
    return asked || job_current ? TOPO_BIND_DOMAINS : TOPO_BIND_NOTHING;
}
