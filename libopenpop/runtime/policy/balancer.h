/* The balancer carries out OPENPOP_BALANCE. It sizes and binds teams so that equal shares of a loop end
 * together on unequal cores. It measures the CPUs once, before the program is first told a team's size. Any
 * thread may call a function unless it names one. */
#ifndef OPENPOP_POLICY_BALANCER_H
#define OPENPOP_POLICY_BALANCER_H

#include "common/job/nodes.h"
#include "runtime/policy/balance.h"
#include "runtime/policy/binding.h"
#include "runtime/policy/speeds.h"
#include "runtime/policy/trial.h"

enum policy_finding {
    POLICY_CPUS_PLACED,      /* the user's places decide */
    POLICY_CPUS_UNDER_QUOTA, /* the CPUs cannot all be used at once */
    POLICY_CPUS_EQUAL,
    POLICY_CPUS_UNEQUAL,
};

struct policy_balancer {
    enum policy_finding finding;
    enum policy_speeds_source source;
    struct policy_balance team; /* the default team */
    bool unshared;              /* an earlier run has limited that to one thread a CPU */
    unsigned cpu_count;         /* 0 if none was measured */
    struct policy_cpu *cpus;    /* in the order of their threads; the origin's fastest is first */
    double *speeds;             /* of those, with the noise levelled */
    unsigned *threads;          /* of the default team, on each */
};

/* NULL if the setting is off. The first call measures. */
const struct policy_balancer *policy_balancer_get(void);
/* Never measures, so it is also NULL before the first policy_balancer_get. */
const struct policy_balancer *policy_balancer_known(void);

/* Binds a team to the CPUs of `nodes`, a bit for each. Thread 0 gets the first of those nodes. The finding
 * must be POLICY_CPUS_UNEQUAL. */
void policy_balancer_bind(unsigned size, struct policy_binding *bindings, const struct job_nodes *nodes,
                          enum policy_strategy strategy);

/* The speed of a thread with this binding. 0 unless speeds are given, or were measured and differ. */
double policy_balancer_speed_of(struct policy_binding binding);

/* The rest runs the trials of policy/trial.h on the main thread's team, on one machine. */

enum policy_strategy policy_balancer_strategy(void);
/* The team size that suits the present strategy, up to `size`. */
unsigned policy_balancer_fit(unsigned size);

/* For the main thread. A team that is cut takes up a new strategy only with its next region. */
void policy_balancer_begin_region(bool is_cut);
/* For the main thread, before a barrier and after the join. `site` and `spins` are as in struct
 * policy_barrier. True if the team must be bound again now. */
bool policy_balancer_meet(const void *site, unsigned spins, bool dynamic);

/* Ends the trials. */
void policy_balancer_give_up(void);
/* The state after the last complete trial, for the statistics. */
struct policy_trial policy_balancer_last_trial(void);

#endif
