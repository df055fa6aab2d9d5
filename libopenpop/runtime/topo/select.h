/* The CPUs that KMP_HW_SUBSET selects, and the order in which KMP_AFFINITY fills them. Pure; any thread. */
#ifndef OPENPOP_TOPO_SELECT_H
#define OPENPOP_TOPO_SELECT_H

#include "runtime/settings/settings.h"
#include "runtime/topo/cpu_table.h"

/* The part of the machine within `cpus`; it may be empty. Release its items with free(). */
struct topo_machine topo_select_part(const struct topo_machine *machine, const struct settings_cpus *cpus);

/* Empty if the subset asks for more than the machine has. */
struct settings_cpus topo_select_subset(const struct topo_machine *machine,
                                        const struct settings_subset *subset);

/* The places of the types compact, scatter and explicit, for one thread after another. Release the sets with
 * free(). */
struct settings_cpu_list topo_select_places(const struct topo_machine *machine,
                                            const struct settings_affinity *affinity);

#endif
