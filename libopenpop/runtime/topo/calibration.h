/* What `openpop calibrate` measured, and the file that carries it to a run. Any thread. */
#ifndef OPENPOP_TOPO_CALIBRATION_H
#define OPENPOP_TOPO_CALIBRATION_H

#include "common/job/job.h"
#include "runtime/topo/topo.h"

/* The first three are 0 for one machine. */
struct topo_calibration {
    uint64_t fault_cost_ns;
    uint64_t bytes_per_second;
    uint64_t break_even_ns; /* also 0 if the nodes never beat the best one */
    uint64_t spin_ns;
    unsigned domain_count;
    double speeds[JOB_MAX_DOMAINS]; /* of one CPU */
};

/* For the library's constructor, after job_find. */
void topo_calibration_startup(void);

/* For topo.c, as it makes the domains. The first call puts the file of OPENPOP_CALIBRATION to use: it sets
 * the domains' speeds, job_current's fault cost and the time that waiting threads spin. */
void topo_calibration_apply(struct topo_domains *domains);

/* The break-even in that file; 0 without one. */
uint64_t topo_calibrated_break_even_ns(void);

/* False, after a warning, if the file is of no use for these domains. */
bool topo_calibration_read(const char *path, const struct topo_domains *domains,
                           struct topo_calibration *calibration);

/* False, with errno set, on failure. */
bool topo_calibration_write(const char *path, const struct topo_domains *domains,
                            const struct topo_calibration *calibration);

#endif
