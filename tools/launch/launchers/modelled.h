/* Puts a job of `-n` on the model of a cluster, for `openpop predict`. For the main thread. A failure ends
 * the job with a message. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_MODELLED_H
#define OPENPOP_LAUNCH_LAUNCHERS_MODELLED_H

#include "common/job/launch.h"
#include "runtime/settings/cpus.h"

/* Adds a model to the file at `path`. Gives the job that cluster's CPUs, and all nodes one real CPU. */
void launcher_modelled_describe_job(const char *path, struct job_launch *job, struct settings_cpus shares[]);

#endif
