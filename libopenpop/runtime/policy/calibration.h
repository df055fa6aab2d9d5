/* What `openpop calibrate` measured, and the file that carries it to a run. Any thread. */
#ifndef OPENPOP_POLICY_CALIBRATION_H
#define OPENPOP_POLICY_CALIBRATION_H

#include "common/job/job.h"
#include "runtime/topo/topo.h"

/* The first three are 0 for one machine. */
struct policy_calibration {
    uint64_t fault_cost_ns;
    uint64_t bytes_per_second;
    uint64_t break_even_ns; /* also 0 if the nodes never beat the best one */
    uint64_t spin_ns;
    unsigned domain_count;
    double speeds[JOB_MAX_DOMAINS]; /* of one CPU */
};

/* For the library's constructor, after job_find. When the domains are first made, the file of
 * OPENPOP_CALIBRATION then sets their speeds, the job's fault cost and the time that waiting threads spin. */
void policy_calibration_startup(void);

/* The break-even in that file; 0 without one. */
uint64_t policy_calibrated_break_even_ns(void);

/* False, after a warning, if the file is of no use for these domains. Without them it may be for any, and its
 * speeds are left out. */
bool policy_calibration_read(const char *path, const struct topo_domains *domains,
                             struct policy_calibration *calibration);

/* False, with errno set, on failure. */
bool policy_calibration_write(const char *path, const struct topo_domains *domains,
                              const struct policy_calibration *calibration);

#endif
