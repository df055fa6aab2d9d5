/* OPENPOP_BALANCE: sizes and seats teams so that equal shares of a loop end together on unequal cores. Any
 * thread.
 *
 * The CPUs are measured once, before the program is first told a team's size. */
#ifndef OPENPOP_TEAM_BALANCE_H
#define OPENPOP_TEAM_BALANCE_H

#include "runtime/policy/balance.h"
#include "runtime/policy/trial.h"
#include "runtime/team/layout.h"
#include "runtime/team/speeds.h"

#define TEAM_BALANCE_ALL_NODES UINT64_MAX

enum team_balance_finding {
    TEAM_BALANCE_PLACES, /* the user's places decide */
    TEAM_BALANCE_QUOTA,  /* the CPUs cannot all be used at once */
    TEAM_BALANCE_EQUAL,
    TEAM_BALANCE_UNEQUAL,
};

struct team_balance {
    enum team_balance_finding finding;
    enum team_speeds_source source;
    struct policy_balance team; /* the default one */
    bool unshared;              /* an earlier run has limited that to a thread for each CPU */
    unsigned cpu_count;         /* 0 if none was measured */
    struct team_cpu *cpus;      /* in the order of their threads; the origin's fastest is first */
    double *speeds;             /* theirs, with the noise levelled */
    unsigned *threads;          /* of the default team, on each */
};

/* NULL if the setting is off, or nothing has needed the decision yet. */
const struct team_balance *team_balance_known(void);

/* The default size without balancing. As under libgomp, a CPU quota does not lower it. */
unsigned team_plain_size(void);
/* For a region whose size nobody chose. The first call may measure. */
unsigned team_default_size(void);

/* The setting is on, the CPUs differ, and this is an outermost team. */
bool team_balance_applies(const struct team *team);
/* If so, moves its `seats` onto the CPUs of `nodes` (a bit for each), by their speed. Thread 0 gets the first
 * of those nodes. */
void team_balance_bindings(struct team *team, struct team_binding *seats, uint64_t nodes);
/* The same for a team to which it is known to apply. */
void team_balance_deal(unsigned size, struct team_binding *seats, uint64_t nodes, enum policy_way way);
/* How many CPUs that way uses, if the CPUs are known to differ. */
unsigned team_balance_cpus_used(enum policy_way way);

/* Renews team->weights from its seats. For one thread, between regions. */
void team_balance_weigh(struct team *team);

#endif
