#include "runtime/topo/confine.h"

#include "common/base/compiler.h"
#include "common/base/message.h"
#include "common/job/job.h"
#include "runtime/topo/machine.h"
#include "runtime/topo/select.h"
#include "runtime/topo/topo.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static struct settings_cpus first_mask; /* empty until noted */
static struct settings_cpus found_mask;
static bool has_changed_mask;

/* The kernel leaves out the CPUs that do not exist, and refuses if those are all. */
static void change_mask(const struct settings_cpus *cpus)
{
    has_changed_mask |= sched_setaffinity(0, sizeof *cpus, (const cpu_set_t *)cpus) == 0;
}

static struct settings_cpus subset_of(const struct settings_cpus *allowed)
{
    const struct settings *settings = settings_get();
    struct topo_machine machine =
        topo_machine_load(settings->hwloc_synthetic, settings->hwloc_xml_file, allowed);
    struct settings_cpus cpus = topo_select_subset(&machine, &settings->subset);
    free(machine.items);
    if (settings_cpus_is_empty(&cpus) && !settings->quiet)
        base_warn("ignoring KMP_HW_SUBSET='%.200s': it asks for more than this process may use",
                  settings->subset.text);
    return cpus;
}

static void size_default_team(unsigned size)
{
    char assignment[sizeof "OMP_NUM_THREADS=4294967295"];
    (void)snprintf(assignment, sizeof assignment, "OMP_NUM_THREADS=%u", size);
    if (settings_get()->num_threads.count == 0)
        settings_override(assignment);
}

/* In a job the nodes keep their CPUs, and only the default team shrinks: to the size of the mask if the
 * program has narrowed it, or to the fraction of this machine that KMP_HW_SUBSET selects. */
static void confine_job(void)
{
    if (settings_cpus_count(&found_mask) < settings_cpus_count(&first_mask))
        size_default_team(settings_cpus_count(&found_mask));
    if (!settings_get()->subset.text)
        return;
    struct settings_cpus numbers = {0};
    for (unsigned i = 0; i < topo_domains()->count; i++)
        settings_cpus_join(&numbers, &topo_domains()->items[i].cpus);
    struct settings_cpus cpus = subset_of(&numbers);
    if (!settings_cpus_is_empty(&cpus))
        size_default_team(
            BASE_MAX(topo_cpu_count() * settings_cpus_count(&cpus) / settings_cpus_count(&numbers), 1));
}

static void confine_machine(void)
{
    struct settings_cpus cpus;
    if (settings_get()->affinity.leaves_mask)
        change_mask(memset(&cpus, 0xff, sizeof cpus));
    struct settings_cpus subset = {0};
    if (settings_get()->subset.text) {
        cpus = topo_thread_cpus();
        subset = subset_of(&cpus);
        settings_cpus_keep(&cpus, &subset);
        change_mask(&cpus);
    }
    topo_set_subset(&subset);
}

void topo_confine_note_mask(void)
{
    if (job_current || settings_cpus_is_empty(&first_mask))
        first_mask = topo_thread_cpus();
}

void topo_confine_restore_mask(void)
{
    (void)sched_setaffinity(0, sizeof first_mask, (const cpu_set_t *)&first_mask);
}

void topo_confine(void)
{
    found_mask = topo_thread_cpus();
    if (job_current)
        confine_job();
    else
        confine_machine();
    topo_record_mask();
}

void topo_confine_to_first_place(void)
{
    if (topo_places()->count == 0 ||
        (job_current && job_current->migration.node() != topo_places()->items[0].node))
        return;
    topo_bind_to_place(0);
}

void topo_confine_undo(void)
{
    if (has_changed_mask)
        change_mask(&found_mask);
    has_changed_mask = false;
}
