/* Reads the table of CPUs from sysfs, or from hwloc if the user describes another machine. */
#ifndef OPENPOP_TOPO_MACHINE_H
#define OPENPOP_TOPO_MACHINE_H

#include "runtime/topo/cpu_table.h"
#include "runtime/topo/mask.h"

/* The real machine's CPUs within `allowed`, or all of a synthetic or recorded one (either may be NULL).
 * If that cannot be loaded, warns and takes the real one. One thread at a time. */
struct topo_machine topo_machine_load(const char *synthetic, const char *xml_file,
                                      const struct settings_cpus *allowed);

/* Loaded once, from the settings and the process's mask. Any thread. */
const struct topo_machine *topo_machine(void);

#endif
