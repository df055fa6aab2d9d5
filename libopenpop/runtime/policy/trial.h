/* Finds out by experiment whether balancing pays for a program with frequent barriers. Pure; one thread at a
 * time.
 *
 * Each barrier costs a context switch on a CPU that threads share. And if a CPU is slow because another
 * process runs on it too, the whole team waits during that process's time slices. No model predicts either,
 * but the rate of barriers shows such a program's progress. So now and then a trial runs each strategy for a
 * moment, and the fastest stays. A join counts as a barrier. */
#ifndef OPENPOP_POLICY_TRIAL_H
#define OPENPOP_POLICY_TRIAL_H

#include <stdbool.h>
#include <stdint.h>

enum policy_strategy {
    POLICY_BY_CPU_SPEED,
    POLICY_ONE_THREAD_A_CPU, /* as if the CPUs were equal */
    POLICY_FAST_CPUS_ONLY,   /* without the slowest CPUs */
    POLICY_STRATEGIES
};

/* Zero it to begin. */
struct policy_trial {
    enum policy_strategy strategy; /* to be used now */
    enum policy_strategy best;
    unsigned trials;                 /* that have ended */
    double rates[POLICY_STRATEGIES]; /* barriers a second, when each was last tried */
    double leads[POLICY_STRATEGIES]; /* the least that each has had over `best` in this trial, as a ratio */
    unsigned rests;                  /* pauses so far, after trials that ended or were broken off */
    bool trying, confirming;
    double fine_ns, coarse_ns; /* decaying sums of the short and long times between barriers */
    double rest_ns;            /* until the next trial */
    double spins;              /* a decaying sum too */
    double window_ns;
    unsigned window_barriers;
    const void *window_site; /* of the barrier before its first */
};

struct policy_barrier {
    const void *site; /* in the program */
    uint64_t took_ns; /* since the one before */
    unsigned spins;   /* how often the spin detector has fired since then */
};

/* Takes in a barrier that the team has reached under trial->strategy. True if that changes. */
bool policy_trial_meet(struct policy_trial *trial, struct policy_barrier barrier);

/* After a trial: whether a team that cannot shrink would have done better with one thread a CPU from the
 * start. */
bool policy_trial_regrets_sharing(const struct policy_trial *trial);

#endif
