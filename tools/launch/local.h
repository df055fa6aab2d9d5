/* The launcher for a job whose nodes are all processes of this machine, joined over loopback. */
#ifndef OPENPOP_LAUNCH_LOCAL_H
#define OPENPOP_LAUNCH_LOCAL_H

#include "runtime/settings/settings.h"
#include "tools/launch/inspection.h"

/* Runs the program on settings->nodes nodes, and ends as it does. */
_Noreturn void local_launch(const struct settings *settings, const struct program *program,
                            const struct inspection *inspection);
/* In the origin's process, after a handover: starts the other nodes again, and executes the program. */
_Noreturn void local_rejoin(const struct settings *settings, const struct program *program,
                            const struct inspection *inspection, int supervisor);

/* The job that it would start, and the CPUs of each node. `job` is zeroed. */
struct job_launch;
void local_describe_job(struct job_launch *job, struct settings_cpus shares[],
                        const struct settings *settings);

#endif
