/* The speeds of the network, and of the CPUs of all nodes. The fastest CPU has 1. Any thread; results
 * stay valid for the life of the process.
 *
 * A measurement runs a thread on each CPU concerned, all at once, and takes 16 ms, or 40 ms if another
 * process competes for one. It sees the program's own threads as competitors too, so ask while they wait. */
#ifndef OPENPOP_POLICY_SPEEDS_H
#define OPENPOP_POLICY_SPEEDS_H

#include "runtime/policy/cost.h"

/* A later source overrules an earlier one. */
enum policy_speeds_source {
    POLICY_SPEEDS_HINTED, /* by the kinds of core; all 1 if there is only one kind */
    POLICY_SPEEDS_MEASURED,
    POLICY_SPEEDS_STORED, /* in the file of OPENPOP_CALIBRATION */
    POLICY_SPEEDS_GIVEN,  /* by OPENPOP_SPEEDS */
};

struct policy_speeds {
    enum policy_speeds_source source;
    double of_domain[]; /* of one CPU, for each of topo_domains(); above 0 */
};

/* The first call measures, unless speeds are given or stored, or the machine is a synthetic one. One thread
 * at a time. */
const struct policy_speeds *policy_speeds(void);
/* Never measures or waits. */
const struct policy_speeds *policy_speeds_known(void);

struct policy_cpu {
    unsigned domain;
    unsigned number; /* on its own machine */
    double speed;
};

/* Every CPU once, domain by domain, and how many they are. Release them with free(). Each call measures anew,
 * unless speeds are given or the machine is a synthetic one: a calibration cannot know which CPUs are busy.
 */
struct policy_cpu *policy_speeds_of_cpus(unsigned *count, enum policy_speeds_source *source);

/* The network's prices: measured at the start of the job, calibrated, or given by the user. */
struct policy_prices policy_prices_of_job(void);

#endif
