/* struct span, as the runtime calls it: from the program's stack, on any node. */
#ifndef OPENPOP_CLUSTER_SPAN_H
#define OPENPOP_CLUSTER_SPAN_H

#include "net/job.h"

void cluster_span_open(void);
/* Before any of the program's code runs on this node. `job` must stay. */
void cluster_span_start(const struct net_job *job, uint64_t fault_cost_ns);

#endif
