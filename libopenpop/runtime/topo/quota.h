/* What the process's control group allows, version 1 or 2. Any thread. */
#ifndef OPENPOP_TOPO_QUOTA_H
#define OPENPOP_TOPO_QUOTA_H

#include <limits.h>

#define TOPO_NO_QUOTA UINT_MAX

/* The tightest quota of the group and its ancestors, rounded up to whole CPUs. `root` is a prefix for every
 * path that is read, /proc/self included. Only tests pass anything but "". */
unsigned topo_quota_cpus(const char *root);

struct topo_quota_memory {
    long long limit; /* the tightest, in bytes; or 0 */
    long long kills; /* for lack of memory, in the group or else on the machine; -1 if unknown */
};

struct topo_quota_memory topo_quota_memory(const char *root);

#endif
