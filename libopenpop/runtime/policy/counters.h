/* Counts two events of the calling thread through PAPI: cache misses and instructions, or the pair in
 * OPENPOP_EVENTS. Any thread, but one counts at a time. In a job, only a thread on the origin can: its kernel
 * makes every system call. errno stays as it was.
 *
 * PAPI is loaded on first use, once it has passed its trial (papi_trial.h), as a copy apart from any that the
 * program has. Nothing stays open between two counts. */
#ifndef OPENPOP_POLICY_COUNTERS_H
#define OPENPOP_POLICY_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

struct policy_counts {
    uint64_t misses;
    uint64_t instructions;
};

/* False if this thread cannot count now. Drops a count that it never stopped, as in a cancelled loop. */
bool policy_counters_start(void);

/* Zeros unless the calling thread was counting. */
struct policy_counts policy_counters_stop(void);

/* For a process with one thread, after policy_counters_start has failed. */
bool policy_counters_found_papi(void);

#endif
