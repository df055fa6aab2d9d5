/* Divides this machine among the nodes of a job. Any thread; loads hwloc. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_PARTITION_H
#define OPENPOP_LAUNCH_BOOTSTRAP_PARTITION_H

#include "common/job/job.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/machine.h"

/* Splits the process's CPUs into `count` shares, none empty, along the boundaries of domains and cores
 * where it can. Returns true if shares have CPUs in common, because there are fewer CPUs than shares. */
bool bootstrap_partition_cpus(unsigned count, struct settings_cpus shares[]);

/* The same for any machine and any division into domains. Pure. */
bool bootstrap_partition_machine(const struct topo_machine *machine, const struct settings_division *division,
                                 unsigned count, struct settings_cpus shares[]);

/* Describes the domains within `cpus` (NULL: all of the process's CPUs) as those of `node`. Returns how
 * many it stored: at least 1, and `capacity` at most. */
unsigned bootstrap_partition_domains(const struct settings_cpus *cpus, unsigned node,
                                     struct job_domain domains[], unsigned capacity);

#endif
