/* Sets of CPUs, laid out as the kernel's masks are. Pure. */
#ifndef OPENPOP_PROCESS_CPUS_H
#define OPENPOP_PROCESS_CPUS_H

#include "common/job/job.h"

#define PROCESS_CPU_WORDS (JOB_MAX_CPUS / 64)

struct process_cpu_set {
    uint64_t words[PROCESS_CPU_WORDS];
};

static inline bool process_cpus_has(const struct process_cpu_set *cpus, unsigned cpu)
{
    return cpu < JOB_MAX_CPUS && (cpus->words[cpu / 64] >> cpu % 64 & 1);
}

static inline void process_cpus_add(struct process_cpu_set *cpus, unsigned cpu)
{
    cpus->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* The lowest above `cpu`, or -1. */
static inline int process_cpus_next(const struct process_cpu_set *cpus, int cpu)
{
    for (unsigned at = (unsigned)cpu + 1; at < JOB_MAX_CPUS; at = (at | 63) + 1)
        if (cpus->words[at / 64] >> at % 64)
            return (int)at + __builtin_ctzll(cpus->words[at / 64] >> at % 64);
    return -1;
}

#define PROCESS_EACH_CPU(cpu, cpus) for (int cpu = -1; (cpu = process_cpus_next(cpus, cpu)) >= 0;)

static inline bool process_cpus_empty(const struct process_cpu_set *cpus)
{
    return process_cpus_next(cpus, -1) < 0;
}

static inline bool process_cpus_equal(const struct process_cpu_set *one, const struct process_cpu_set *other)
{
    uint64_t difference = 0;
    for (unsigned i = 0; i < PROCESS_CPU_WORDS; i++)
        difference |= one->words[i] ^ other->words[i];
    return !difference;
}

/* Keeps those that are in `other`, unless none is: then it returns false. */
static inline bool process_cpus_narrow(struct process_cpu_set *cpus, const struct process_cpu_set *other)
{
    struct process_cpu_set both;
    for (unsigned i = 0; i < PROCESS_CPU_WORDS; i++)
        both.words[i] = cpus->words[i] & other->words[i];
    if (process_cpus_empty(&both))
        return false;
    *cpus = both;
    return true;
}

#endif
