/* A synthetic or recorded machine, through a copy of hwloc that is loaded on first use. One thread only. */
#ifndef OPENPOP_TOPO_HWLOC_H
#define OPENPOP_TOPO_HWLOC_H

#include "runtime/topo/cpu_table.h"

/* Either description may be NULL. `allowed` counts only under HWLOC_THISSYSTEM. If neither can be loaded,
 * warns and returns no CPUs. */
struct topo_machine topo_hwloc_read(const char *synthetic, const char *xml_file,
                                    const struct settings_cpus *allowed);

#endif
