/* struct job, as the runtime calls it: from the program's stack, on any node. */
#ifndef OPENPOP_ENTRY_JOB_H
#define OPENPOP_ENTRY_JOB_H

#include "common/job/launch.h"

void entry_job_open(void);
/* Before any of the program's code runs on this node. `job` must stay. */
void entry_job_start(const struct job_launch *job, uint64_t fault_cost_ns);

#endif
