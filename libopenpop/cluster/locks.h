/* mlock and its kin, at home. The origin's kernel keeps the account and applies the limit. A page of locked
 * memory is locked on whichever node it is. */
#ifndef OPENPOP_CLUSTER_LOCKS_H
#define OPENPOP_CLUSTER_LOCKS_H

#include "cluster/thread.h"

long cluster_locks_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS]);

/* Inside dsm_space_begin. Locks a new mapping if MCL_FUTURE asks for that. False if it cannot be. */
bool cluster_locks_apply(struct dsm_mapping *mapping);

#endif
