/* Whether balancing pays for a program whose threads meet often. Pure; one thread at a time.
 *
 * Each meeting costs a switch on a CPU that threads share. And if a CPU is slow because another process takes
 * turns on it, such a team stands still during those turns. Neither can be predicted, but the rate of
 * meetings shows such a program's progress. So each way of seating the team is tried for a moment, now and
 * then. */
#ifndef OPENPOP_POLICY_TRIAL_H
#define OPENPOP_POLICY_TRIAL_H

#include <stdbool.h>
#include <stdint.h>

enum policy_way {
    POLICY_WAY_BY_SPEED,
    POLICY_WAY_ONE_EACH,  /* as if the CPUs were equal */
    POLICY_WAY_FAST_ONLY, /* without the slowest CPUs */
    POLICY_WAYS
};

/* Zero it to begin. */
struct policy_trial {
    enum policy_way way; /* to be used now */
    enum policy_way best;
    unsigned trials;           /* that have ended */
    double rates[POLICY_WAYS]; /* meetings a second, when each was last tried */
    double leads[POLICY_WAYS]; /* the least that each has had over `best` in this trial, as a ratio */
    unsigned rests;            /* after those, and after any that were broken off */
    bool trying, confirming;
    double fine_ns, coarse_ns; /* time between meetings that were near together, and far apart; both fade */
    double rest_ns;            /* until the next trial */
    double spins;              /* fades likewise */
    double window_ns;
    unsigned window_meetings;
    const void *window_site; /* of the meeting before its first */
};

struct policy_meeting {
    const void *site; /* in the program */
    uint64_t took_ns; /* since the one before */
    unsigned spins;   /* meanwhile, threads were found waiting for one another so many times */
};

/* Takes in a meeting that the team has reached, seated in trial->way. True if that way changes. */
bool policy_trial_meet(struct policy_trial *trial, struct policy_meeting meeting);

/* After a trial: a team that cannot shrink would have done better with one thread a CPU from the start. */
bool policy_trial_regrets_sharing(const struct policy_trial *trial);

#endif
