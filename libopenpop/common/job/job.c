#include "common/job/job.h"

#pragma weak openpop_cluster_job

const struct job *job_current;

void job_find(void)
{
    job_current = openpop_cluster_job ? openpop_cluster_job() : NULL;
}

void job_set_fault_cost(uint64_t ns)
{
    /* The node library's struct is private to each node, whereas this copy is shared. */
    static struct job calibrated;
    calibrated = *job_current;
    calibrated.fault_cost_ns = ns;
    job_current = &calibrated;
}
