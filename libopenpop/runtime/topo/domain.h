/* Domains and places as plain data. A domain is a group of CPUs whose threads synchronize with one another
 * first. A place is a set of CPUs to which OpenMP binds a thread. */
#ifndef OPENPOP_TOPO_DOMAIN_H
#define OPENPOP_TOPO_DOMAIN_H

#include "runtime/settings/cpus.h"

struct topo_domain {
    unsigned node;      /* the machine; 0 outside a job */
    unsigned cpu_count; /* at least 1 */
    int numa_node;      /* -1 if unknown or several */
    unsigned cache_kib; /* last-level cache for each CPU; 0 if unknown */
    unsigned kind;      /* of its cores; 0 is the fastest */
    double speed;       /* of one CPU: given, calibrated, or else a hint where the fastest has 1 */
    struct settings_cpus cpus;
};

/* At least one. Node by node, and fast cores first. Listed domains may share CPUs. */
struct topo_domains {
    unsigned count;
    unsigned node_count;
    struct topo_domain *items;
    bool speeds_given;      /* by OPENPOP_SPEEDS, one for each */
    bool speeds_calibrated; /* by OPENPOP_CALIBRATION; OPENPOP_SPEEDS still wins */
};

struct topo_place {
    unsigned node;
    unsigned domain; /* the one that holds most of its CPUs */
    struct settings_cpus cpus;
};

/* None unless topo_binding() is TOPO_BIND_PLACES. */
struct topo_places {
    unsigned count;
    struct topo_place *items;
};

#endif
