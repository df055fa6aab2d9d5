/* The domains and places of the machine, or of a whole job. Any thread.
 *
 * Results stay valid for the life of the process. In a job they come from job_current; in the child of a
 * job's fork, later calls describe one machine again. */
#ifndef OPENPOP_TOPO_TOPO_H
#define OPENPOP_TOPO_TOPO_H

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

enum topo_binding {
    TOPO_BIND_NOTHING,
    TOPO_BIND_DOMAINS, /* no places, but OPENPOP_DOMAINS, OPENPOP_BALANCE or a job */
    TOPO_BIND_PLACES,
};

/* Records the calling thread's affinity mask as the process's, unless one has been recorded. */
void topo_startup(void);
/* Records it in any case. No other thread may be using OpenMP. */
void topo_record_mask(void);
/* For start-up. The function is called whenever domains are made, and may set their speeds. */
typedef void topo_calibrator(struct topo_domains *domains);
void topo_set_calibrator(topo_calibrator *function);
/* In the child of a fork: has the domains and places made again when they are next needed. */
void topo_forget_layout(void);
/* The CPUs in that mask, or those of all nodes in a job. */
unsigned topo_cpu_count(void);
/* The same, capped by the control group's CPU quota. */
unsigned topo_default_team_size(void);
/* Makes the CPUs of one node a job's default team size. Before any other thread runs. */
void topo_size_team_for_node(unsigned node);
/* The CPUs that the calling thread may run on now. */
struct settings_cpus topo_thread_cpus(void);
/* Gives the calling thread the process's mask again, or in a job its node's CPUs. Safe in the child of a
 * fork. */
void topo_unbind(void);

/* The first call of these may complete the settings and read the topology, which calls malloc. */

/* Reads no topology unless places are asked for. */
enum topo_binding topo_binding(void);
const struct topo_domains *topo_domains(void);
const struct topo_places *topo_places(void);
/* The CPUs of a place, and of the process, in the numbers that sched_getaffinity uses. */
struct settings_cpus topo_shown_place(unsigned place);
struct settings_cpus topo_shown_process(void);
/* Bind the calling thread. In a job, the caller moves it to the node first. CPUs that a synthetic machine has
 * and the real one lacks are skipped. */
void topo_bind_to_place(unsigned place);
void topo_bind_to_domain(unsigned domain);
void topo_bind_to_cpu(unsigned cpu);

#endif
