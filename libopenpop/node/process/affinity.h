/* The program's view of the job's CPUs.
 *
 * Each has one number in the whole job: its own, unless an earlier node has taken that. A thread's mask is in
 * these numbers, and goes with it. It moves no thread: on a node where it names no CPU, it stands for the
 * corresponding ones there. The runtime's binding narrows it, on one node, unseen by the program.
 *
 * For a thread on its private stack, without the lock, unless said otherwise. */
#ifndef OPENPOP_PROCESS_AFFINITY_H
#define OPENPOP_PROCESS_AFFINITY_H

#include "node/thread/thread.h"

void process_affinity_open(void);
const struct thread_cpus *process_affinity_job_cpus(void);

/* Lock held. For a new thread: rids its kernel thread of the binding of its creator, or of its last user. */
void process_affinity_begin(struct thread *thread);
/* Lock held. Gives the slot this mask. */
void process_affinity_adopt(struct thread *thread, const struct thread_cpus *mask);
/* At home: gives the kernel the whole of a mask that the program chose, for the next program. */
void process_affinity_before_exec(struct thread *thread);

/* sched_getaffinity and sched_setaffinity for a thread of the program's. Only the caller's own mask can be
 * read away from home. */
long process_affinity_get(const struct thread *subject, const long arguments[ARCH_RAW_ARGUMENTS]);
long process_affinity_set(struct thread *subject, const long arguments[ARCH_RAW_ARGUMENTS]);
/* The `pid` with which the runtime sets the caller's mask. */
#define PROCESS_AFFINITY_BY_RUNTIME INT32_MIN

/* These work on the program's stack too. */
long process_affinity_getcpu(unsigned *cpu, unsigned *numa_node);
/* The span's `bind` and `number_cpus`. */
void process_affinity_bind(const uint64_t *cpus, int place_node);
void process_affinity_number(uint64_t *cpus, unsigned node);

#endif
