/* Divides a machine or a job into domains and places. Pure; any thread. Release the items with free(). */
#ifndef OPENPOP_TOPO_DIVIDE_H
#define OPENPOP_TOPO_DIVIDE_H

#include "common/job/job.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/cpu_table.h"
#include "runtime/topo/domain.h"

/* Listed domains lose the CPUs that the machine lacks, and empty ones are dropped. If that leaves none, the
 * division is `auto`. */
struct topo_domains topo_divide_domains(const struct topo_machine *machine,
                                        const struct settings_division *division);
struct topo_domains topo_divide_job_domains(const struct job *job);

/* Listed places are trimmed likewise, and none may be left. `machine` is NULL in a job, where a list applies
 * to each node in turn. */
struct topo_places topo_divide_places(const struct topo_machine *machine, const struct topo_domains *domains,
                                      const struct settings_division *division);

/* The domain of `node` that holds most of `cpus`. Of equals, the smallest and then the first. */
unsigned topo_domain_holding(const struct topo_domains *domains, unsigned node,
                             const struct settings_cpus *cpus);

#endif
