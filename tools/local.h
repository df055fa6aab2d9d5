/* The launcher for a job whose nodes are all processes of this machine, joined over loopback. */
#ifndef OPENPOP_TOOLS_LOCAL_H
#define OPENPOP_TOOLS_LOCAL_H

#include "inspection.h"
#include "settings/settings.h"

/* Runs the program on settings->nodes nodes, and ends as it does. */
_Noreturn void local_launch(const struct settings *settings, const struct program *program,
                            const struct inspection *inspection);
/* In the origin's process, after a handover: starts the other nodes again, and executes the program. */
_Noreturn void local_rejoin(const struct settings *settings, const struct program *program,
                            const struct inspection *inspection, int supervisor);

/* The job that it would start, and the CPUs of each node. `job` is zeroed. */
struct net_job;
void local_describe_job(struct net_job *job, struct settings_cpus shares[], const struct settings *settings);

#endif
