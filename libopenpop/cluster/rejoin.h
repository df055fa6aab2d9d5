/* Turns the process into `openpop rejoin`, which forms a job and then executes the program in it. */
#ifndef OPENPOP_CLUSTER_REJOIN_H
#define OPENPOP_CLUSTER_REJOIN_H

#include "net/job.h"

/* Returns only if that fails, as os_raw_call_unless does. The lists are in private memory. */
long cluster_rejoin(struct net_job_process *process, const _Atomic uint32_t *interrupted, char *path,
                    char *const *words, char *const *environment);

/* For a descendant of a job's wrapper, before any constructor has run. Does so if the program was linked with
 * OpenMP or is Python, and the supervisor agrees. */
void cluster_rejoin_as_child(const char *supervisor, char *const *words, char *const *environment);

#endif
