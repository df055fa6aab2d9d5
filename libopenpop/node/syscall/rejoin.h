/* Turns the process into `openpop rejoin`, which forms a job and then executes the program in it. */
#ifndef OPENPOP_SYSCALL_REJOIN_H
#define OPENPOP_SYSCALL_REJOIN_H

#include "common/job/launch.h"

/* Returns only if that fails, as arch_syscall_unless does. The lists are in private memory. */
long syscall_rejoin(struct job_launch_process *process, const _Atomic uint32_t *interrupted, char *path,
                    char *const *words, char *const *environment);

/* For a descendant of a job's wrapper, before any constructor has run. Rejoins if the program was linked with
 * OpenMP or is Python, and the supervisor agrees. */
void syscall_rejoin_as_child(const char *supervisor, char *const *words, char *const *environment);

#endif
