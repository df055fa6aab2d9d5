/* The launcher for a job whose nodes are the tasks of srun or mpirun. */
#ifndef OPENPOP_LAUNCH_TASKS_H
#define OPENPOP_LAUNCH_TASKS_H

#include <sys/types.h>

#include "runtime/settings/settings.h"

/* Before tasks_gather: the program and its arguments, which must be the same in every task. */
void tasks_set_command(char **argv);

/* Returns 0 if this process is not one of several tasks. Otherwise returns only in the first task, with the
 * number of nodes, once they are gathered (origin.h). */
unsigned tasks_gather(const struct settings *settings);

/* Whether this process is one of a launcher's several tasks, and not the program that they run. */
bool tasks_are_several(const struct settings *settings);

/* Whether this is a task's process and `sender` its launcher. Slurm signals all the processes of a task, and
 * Open MPI its process group. */
bool tasks_is_launcher(pid_t sender);

#endif
