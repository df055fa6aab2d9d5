/* One machine as a plain table of CPUs. Pure; any thread. */
#ifndef OPENPOP_TOPO_CPU_TABLE_H
#define OPENPOP_TOPO_CPU_TABLE_H

#include "runtime/settings/cpus.h"

/* What may tell a CPU's speed, the best first. */
enum topo_rating {
    TOPO_CAPACITY,
    TOPO_MAX_FREQUENCY,
    TOPO_BASE_FREQUENCY,
    TOPO_RATINGS
};

/* A core, cache or socket is named by its lowest CPU number. */
struct topo_cpu {
    int number;
    int core;
    int cache; /* the last level */
    int l3;    /* the socket, if there is no such cache */
    int socket;
    int numa_node; /* -1 if unknown */
    unsigned cache_kib;
    unsigned ratings[TOPO_RATINGS]; /* 0 if unknown; only their ratios count */
    unsigned kind;                  /* 0 is the fastest */
    double speed;                   /* the fastest has 1, and so has a CPU of unknown speed */
};

struct topo_machine {
    unsigned count;         /* at least 1 */
    struct topo_cpu *items; /* socket by socket, core by core; release with free() */
    struct settings_cpus cpus;
};

/* Does nothing if the machine has that CPU already. */
void topo_machine_add(struct topo_machine *machine, struct topo_cpu cpu);

/* For the readers in sysfs.h and hwloc.h: a CPU of which nothing is known yet. */
static inline struct topo_cpu topo_machine_plain_cpu(int number)
{
    return (struct topo_cpu){
        .number = number, .core = number, .cache = -1, .l3 = -1, .numa_node = -1, .speed = 1};
}

/* For the same readers: ranks the kinds, keeps the CPUs in `allowed` (all if that is NULL), and releases
 * `whole`. */
struct topo_machine topo_machine_finish(struct topo_machine whole, const struct settings_cpus *allowed);

#endif
