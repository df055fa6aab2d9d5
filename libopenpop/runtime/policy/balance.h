/* How many threads each core gets, when every thread does the same work. Pure; any thread.
 *
 * Functions take the speed of each of `cores` cores, in any unit and above 0. Core 0 always gets a thread. */
#ifndef OPENPOP_POLICY_BALANCE_H
#define OPENPOP_POLICY_BALANCE_H

#include <stdbool.h>

#define POLICY_MAX_THREADS_A_CORE 8

/* Gives cores whose speeds differ by no more than noise their mean. False if that makes all equal. */
bool policy_balance_level(double *speeds, unsigned cores);

/* Distributes a team of `size` so that its last thread ends soonest. Of equal cores the earlier get more. */
void policy_balance_distribute(const double *speeds, unsigned cores, unsigned size, unsigned *threads);

struct policy_balance {
    unsigned size;
    double efficiency; /* the ideal split's time over this team's */
    double gain;       /* the time with one thread on each core over this team's */
};

/* The smallest team that comes close to the ideal split, or one thread a core if that gains little.
 * `threads` receives the number of threads on each core. */
struct policy_balance policy_balance_choose(const double *speeds, unsigned cores, unsigned *threads);

#endif
