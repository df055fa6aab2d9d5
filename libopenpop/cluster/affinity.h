/* The program's view of the job's CPUs.
 *
 * Each has one number in the whole job: its own, unless an earlier node has taken that. A thread's mask is in
 * these numbers, and goes with it. It moves no thread: on a node where it names no CPU, it stands for the
 * corresponding ones there. The runtime's binding narrows it, on one node, unseen by the program.
 *
 * For a thread on its private stack, without the lock, unless said otherwise. */
#ifndef OPENPOP_CLUSTER_AFFINITY_H
#define OPENPOP_CLUSTER_AFFINITY_H

#include "cluster/thread.h"

void cluster_affinity_open(void);
const struct cluster_cpus *cluster_affinity_job_cpus(void);

/* Lock held. For a new thread: rids its kernel thread of the binding of its creator, or of its last user. */
void cluster_affinity_begin(struct cluster_thread *thread);
/* Lock held. Gives the slot this mask. */
void cluster_affinity_adopt(struct cluster_thread *thread, const struct cluster_cpus *mask);
/* At home: gives the kernel the whole of a mask that the program chose, for the next program. */
void cluster_affinity_before_exec(struct cluster_thread *thread);

/* sched_getaffinity and sched_setaffinity for a thread of the program's. Only the caller's own mask can be
 * read away from home. */
long cluster_affinity_get(const struct cluster_thread *subject, const long arguments[OS_RAW_ARGUMENTS]);
long cluster_affinity_set(struct cluster_thread *subject, const long arguments[OS_RAW_ARGUMENTS]);
/* The `pid` with which the runtime sets the caller's mask. */
#define CLUSTER_AFFINITY_BY_RUNTIME INT32_MIN

/* These work on the program's stack too. */
long cluster_affinity_getcpu(unsigned *cpu, unsigned *numa_node);
/* The span's `bind` and `number_cpus`. */
void cluster_affinity_bind(const uint64_t *cpus, int place_node);
void cluster_affinity_number(uint64_t *cpus, unsigned node);

#endif
