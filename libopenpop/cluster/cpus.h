/* Sets of CPUs, laid out as the kernel's masks are. Pure. */
#ifndef OPENPOP_CLUSTER_CPUS_H
#define OPENPOP_CLUSTER_CPUS_H

#include "base/span.h"

#define CLUSTER_CPU_WORDS (SPAN_MAX_CPUS / 64)

struct cluster_cpus {
    uint64_t words[CLUSTER_CPU_WORDS];
};

static inline bool cluster_cpus_has(const struct cluster_cpus *cpus, unsigned cpu)
{
    return cpu < SPAN_MAX_CPUS && (cpus->words[cpu / 64] >> cpu % 64 & 1);
}

static inline void cluster_cpus_add(struct cluster_cpus *cpus, unsigned cpu)
{
    cpus->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* The lowest above `cpu`, or -1. */
static inline int cluster_cpus_next(const struct cluster_cpus *cpus, int cpu)
{
    for (unsigned at = (unsigned)cpu + 1; at < SPAN_MAX_CPUS; at = (at | 63) + 1)
        if (cpus->words[at / 64] >> at % 64)
            return (int)at + __builtin_ctzll(cpus->words[at / 64] >> at % 64);
    return -1;
}

#define CLUSTER_EACH_CPU(cpu, cpus) for (int cpu = -1; (cpu = cluster_cpus_next(cpus, cpu)) >= 0;)

static inline bool cluster_cpus_empty(const struct cluster_cpus *cpus)
{
    return cluster_cpus_next(cpus, -1) < 0;
}

static inline bool cluster_cpus_equal(const struct cluster_cpus *one, const struct cluster_cpus *other)
{
    uint64_t difference = 0;
    for (unsigned i = 0; i < CLUSTER_CPU_WORDS; i++)
        difference |= one->words[i] ^ other->words[i];
    return !difference;
}

/* Keeps those that are in `other`, unless none is: then it returns false. */
static inline bool cluster_cpus_narrow(struct cluster_cpus *cpus, const struct cluster_cpus *other)
{
    struct cluster_cpus both;
    for (unsigned i = 0; i < CLUSTER_CPU_WORDS; i++)
        both.words[i] = cpus->words[i] & other->words[i];
    if (cluster_cpus_empty(&both))
        return false;
    *cpus = both;
    return true;
}

#endif
