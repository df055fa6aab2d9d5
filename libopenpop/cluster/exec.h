/* The program's exec, at home. */
#ifndef OPENPOP_CLUSTER_EXEC_H
#define OPENPOP_CLUSTER_EXEC_H

#include "cluster/thread.h"

/* execve or execveat, whose path and lists are in private memory. Returns only if it fails. */
long cluster_exec(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);

#endif
