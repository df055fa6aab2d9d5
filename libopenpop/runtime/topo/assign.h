/* Assigns the threads of a team to places or domains. Pure; any thread. */
#ifndef OPENPOP_TOPO_ASSIGN_H
#define OPENPOP_TOPO_ASSIGN_H

#include "runtime/settings/icv.h"
#include "runtime/topo/topo.h"

/* A thread's place, and the partition of the place list that holds it. An initial thread has
 * {0, 0, topo_places()->count}. */
struct topo_position {
    unsigned place;
    unsigned partition_first;
    unsigned partition_count;
};

/* Chooses as libgomp does. `policy` is the proc_bind clause, or else the ICV, and is not SETTINGS_BIND_FALSE.
 * Thread 0 keeps its parent's place. */
struct topo_position topo_assign_position(enum settings_bind policy, struct topo_position parent,
                                          unsigned team_size, unsigned thread);

/* For a team without places. Thread 0 is in `home`, its parent's domain (0 for an initial thread), and the
 * numbers run on from there, node by node and domain by domain, in proportion to CPUs. Every node gets a
 * thread if there are enough. A node's threads all stay in one domain if they fit. */
unsigned topo_assign_domain(const struct topo_domains *domains, unsigned home, unsigned team_size,
                            unsigned thread);

#endif
