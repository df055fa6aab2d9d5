/* The launcher for `-n`: all nodes are children of this process, joined over loopback. For the main thread. A
 * failure ends the job with a message. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_LOCAL_H
#define OPENPOP_LAUNCH_LAUNCHERS_LOCAL_H

#include "common/job/launch.h"
#include "runtime/settings/settings.h"
#include "tools/launch/program/inspect.h"

/* Runs the program on settings->nodes nodes, and ends as it does. */
_Noreturn void launcher_local_run(const struct settings *settings, const struct program *program,
                                  const struct program_inspection *inspection);
/* In the origin's process, after a handover: starts the other nodes again, and executes the program. */
_Noreturn void launcher_local_rejoin(const struct settings *settings, const struct program *program,
                                     const struct program_inspection *inspection, int supervisor);

/* The job that it would start, and the CPUs of each node. `job` is zeroed. */
void launcher_local_describe_job(struct job_launch *job, struct settings_cpus shares[],
                                 const struct settings *settings);

#endif
