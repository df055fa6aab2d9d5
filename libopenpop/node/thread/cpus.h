/* Sets of CPUs, laid out as the kernel's masks are. Pure. */
#ifndef OPENPOP_THREAD_CPUS_H
#define OPENPOP_THREAD_CPUS_H

#include "common/job/job.h"

#define THREAD_CPU_WORDS (JOB_MAX_CPUS / 64)

struct thread_cpus {
    uint64_t words[THREAD_CPU_WORDS];
};

static inline bool thread_cpus_has(const struct thread_cpus *cpus, unsigned cpu)
{
    return cpu < JOB_MAX_CPUS && (cpus->words[cpu / 64] >> cpu % 64 & 1);
}

static inline void thread_cpus_add(struct thread_cpus *cpus, unsigned cpu)
{
    cpus->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* The lowest above `cpu`, or -1. */
static inline int thread_cpus_next(const struct thread_cpus *cpus, int cpu)
{
    for (unsigned at = (unsigned)cpu + 1; at < JOB_MAX_CPUS; at = (at | 63) + 1)
        if (cpus->words[at / 64] >> at % 64)
            return (int)at + __builtin_ctzll(cpus->words[at / 64] >> at % 64);
    return -1;
}

#define THREAD_EACH_CPU(cpu, cpus) for (int cpu = -1; (cpu = thread_cpus_next(cpus, cpu)) >= 0;)

static inline bool thread_cpus_empty(const struct thread_cpus *cpus)
{
    return thread_cpus_next(cpus, -1) < 0;
}

static inline bool thread_cpus_equal(const struct thread_cpus *one, const struct thread_cpus *other)
{
    uint64_t difference = 0;
    for (unsigned i = 0; i < THREAD_CPU_WORDS; i++)
        difference |= one->words[i] ^ other->words[i];
    return !difference;
}

/* Keeps those that are in `other`, unless none is: then it returns false. */
static inline bool thread_cpus_narrow(struct thread_cpus *cpus, const struct thread_cpus *other)
{
    struct thread_cpus both;
    for (unsigned i = 0; i < THREAD_CPU_WORDS; i++)
        both.words[i] = cpus->words[i] & other->words[i];
    if (thread_cpus_empty(&both))
        return false;
    *cpus = both;
    return true;
}

#endif
