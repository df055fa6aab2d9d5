/* The launcher for a job whose nodes are the tasks of srun or mpirun. For the main thread. A failure ends the
 * process with a message. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_TASKS_H
#define OPENPOP_LAUNCH_LAUNCHERS_TASKS_H

#include "runtime/settings/settings.h"

/* Returns 0 if this process is not one of several tasks. Otherwise returns only in the first task, with the
 * number of nodes, once they are gathered (bootstrap/origin.h). `argv` must be the same in every task. */
unsigned launcher_tasks_gather(const struct settings *settings, char **argv);

#endif
