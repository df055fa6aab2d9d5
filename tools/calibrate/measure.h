/* The measurements of `openpop calibrate`. They run in the command's own process, which for several nodes is
 * a job. Call them from the main thread. Each starts its own threads, and ends the process with a message if
 * it cannot. */
#ifndef OPENPOP_CALIBRATE_MEASURE_H
#define OPENPOP_CALIBRATE_MEASURE_H

#include <stdint.h>

/* Floating-point operations a second of one CPU, while all the domain's CPUs work for `ns`. */
double calibrate_measure_speed(unsigned domain, uint64_t ns);

/* Fills in times from a signal until a sleeping thread of the first domain runs, in rising order. Returns
 * how many: `most`, or fewer if `limit_ns` has passed. */
unsigned calibrate_measure_wakeups(uint64_t *ns, unsigned most, uint64_t limit_ns);

struct calibrate_measure_link {
    uint64_t fault_cost_ns; /* the median, for single pages */
    uint64_t bytes_per_second;
};

/* From the origin to the node of `domain`. Takes about `ns` at most. */
struct calibrate_measure_link calibrate_measure_link(unsigned domain, uint64_t ns);

struct calibrate_measure_point {
    double operations_per_second; /* of all threads */
    double fault_period_ns;
    uint64_t faults;
};

/* A thread on every CPU of the job works through `pages` pages, each of which another node wrote last. */
struct calibrate_measure_point calibrate_measure_point(unsigned operations_per_byte, unsigned pages);

#endif
