/* The real machine, from the kernel's files. Any thread.
 *
 * hwloc is not used for this. A linked or opened copy and the program's own would bind to each other, and a
 * copy in another namespace brings a second libpthread, which corrupts the list of threads before glibc 2.34.
 */
#ifndef OPENPOP_TOPO_SYSFS_H
#define OPENPOP_TOPO_SYSFS_H

#include "runtime/topo/cpu_table.h"

/* Every CPU in `allowed`, even if the files under `root`, which is /sys/devices/system, are missing. */
struct topo_machine topo_sysfs_read(const char *root, const struct settings_cpus *allowed);

#endif
