/* The domains and places of the machine, or of a whole job. Any thread.
 *
 * Results stay valid for the life of the process. In a job they come from job_current; in the child of a
 * job's fork, later calls describe one machine again. */
#ifndef OPENPOP_TOPO_TOPO_H
#define OPENPOP_TOPO_TOPO_H

#include "runtime/topo/domain.h"
#include "runtime/topo/mask.h"

enum topo_binding {
    TOPO_BIND_NOTHING,
    TOPO_BIND_DOMAINS, /* no places, but OPENPOP_DOMAINS, OPENPOP_BALANCE or a job */
    TOPO_BIND_PLACES,
};

/* For start-up. The function is called whenever domains are made, and may set their speeds. */
typedef void topo_calibrator(struct topo_domains *domains);
void topo_set_calibrator(topo_calibrator *function);
/* Before the domains are made: restricts them to these CPUs. An empty set removes the restriction. */
void topo_set_subset(const struct settings_cpus *cpus);
/* In the child of a fork: the domains and places are made again when they are next needed. */
void topo_forget_layout(void);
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
