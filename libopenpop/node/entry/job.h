/* The five parts of struct job, which the runtime calls from the program's stack, on any node. Each is
 * implemented in a file of its own, and its contract is in common/job/. */
#ifndef OPENPOP_ENTRY_JOB_H
#define OPENPOP_ENTRY_JOB_H

#include "common/job/job.h"

extern const struct job_memory entry_job_memory;
extern const struct job_messages entry_job_messages;
extern const struct job_phases entry_job_phases;
extern const struct job_migration entry_job_migration;
extern const struct job_metrics entry_job_metrics;

/* While the node joins the job. */
void entry_job_metrics_open(void);

#endif
