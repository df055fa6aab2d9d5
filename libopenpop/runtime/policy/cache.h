/* HetProbe's probe cache: what is known of one loop on one team, and how its next execution should run.
 *
 *   PROBE  until two probes in a row agree, or the probe count is reached; then
 *   PLAN   one fixed split. If it drifts twice in a row, PROBE again; if the new plan fails too,
 *   POOL   threads take chunks dynamically, and after a while PROBE again.
 *
 * In a long loop a bad split costs much and dynamic chunks cost little. So it goes straight to POOL if its
 * probes show that no split would fit. If its plan is only a little off, the last iterations (the tail) go
 * to whichever thread is free.
 *
 * No clock and no threads: the caller serialises the calls on one cache, and always passes the same machine.
 * Reports may come late, after further executions have begun. */
#ifndef OPENPOP_POLICY_CACHE_H
#define OPENPOP_POLICY_CACHE_H

#include "runtime/policy/hetprobe.h"

#define POLICY_MAX_LEASE 1024

enum policy_mode {
    POLICY_PROBE,
    POLICY_PLAN,
    POLICY_POOL,
};

struct policy_cache {
    enum policy_mode mode;
    int node;          /* the only one to use, or POLICY_ALL_NODES */
    uint32_t *weights; /* one a domain. They change only for a clear gain, so that pages settle */
    double *speeds;    /* one a domain: the given ones, or the inverse of `costs` */
    enum policy_criterion criterion;
    uint64_t probes;
    double fault_period_ns;
    double break_even_ns;
    bool has_tail;                /* the plan leaves the end of the loop to whoever is free */
    double iteration_ns;          /* of one thread, faults included; 0 before the first execution ends */
    bool brief;                   /* too short for speeds to matter */
    bool settling;                /* the faults so far may be the first transfer of the data */
    bool resumed;                 /* it began with the outcome of an earlier run */
    struct policy_sample counted; /* the latest probe that had counters */

    /* The rest is private. */
    double *costs;       /* moving average of an iteration's time in each domain, in an arbitrary unit */
    uint32_t *candidate; /* room for the weights that the speeds now suggest */
    double evidence;     /* how much `costs` rests on, in whole executions */
    struct policy_sample traffic; /* decaying sum of the samples that count for faults */
    unsigned age;                 /* measured executions in this mode */
    unsigned patience;            /* the age at which a fallback or a pool probes again */
    unsigned misfits;             /* measured executions in a row that the plan did not fit */
    unsigned failures;            /* plans in a row that never fitted */
    double probe_ns;              /* of an iteration of the last probe, in the home domain */
    double setup_ns;              /* moving average, for one thread */
    bool tail_faults;             /* a tail caused faults, so this plan gets none */
    bool changed;                 /* the weights have changed since the last probe ended */
};

/* A cache lives in a block of the caller's, of this size. */
uint64_t policy_cache_size(const struct policy_machine *machine);
void policy_cache_init(struct policy_cache *cache, const struct policy_machine *machine);

/* A cache's conclusions, for another run of the program to start with. */
struct policy_outcome {
    enum policy_mode mode;
    int node;
    enum policy_criterion criterion;
    double *speeds; /* one a domain, all positive */
};

/* False if nothing was measured. */
bool policy_cache_outcome(const struct policy_cache *cache, const struct policy_machine *machine,
                          struct policy_outcome *outcome);

/* For a fresh cache, without given speeds. Later measurements overrule what these set. */
void policy_cache_assume_speed(struct policy_cache *cache, unsigned domain, double speed);
void policy_cache_resume(struct policy_cache *cache, const struct policy_machine *machine,
                         const struct policy_outcome *outcome);

/* The lease: how many executions of about `count` iterations may follow the next one on its plan, unmeasured.
 */
unsigned policy_cache_lease(const struct policy_cache *cache, const struct policy_machine *machine,
                            uint64_t count);

/* Takes in a probe. Returns how many of the `left` iterations to split by the weights; the others, the last
 * ones, go to whoever is free, which corrects a wrong prediction. */
uint64_t policy_cache_probed(struct policy_cache *cache, const struct policy_machine *machine,
                             const struct policy_sample *samples, uint64_t left);

/* The last iterations of a plan with a tail. */
static inline uint64_t policy_cache_tail(uint64_t count)
{
    return count / 8;
}

/* Takes in a whole execution that ran in `mode`. `slowest_ns` is the most computing time of any thread; for a
 * probing one, the most that any would have needed for an equal share of its domain's iterations. */
void policy_cache_finished(struct policy_cache *cache, const struct policy_machine *machine,
                           enum policy_mode mode, const struct policy_sample *samples, uint64_t slowest_ns);

#endif
