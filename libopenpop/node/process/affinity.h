/* The program's view of the job's CPUs.
 *
 * Each CPU has one number in the whole job: its machine's number for it, unless an earlier node has taken
 * that. A thread's affinity mask uses these numbers, and migrates with it. A mask never makes a thread
 * migrate: on a node where it names no CPU, it stands for the corresponding CPUs there. The runtime's binding
 * narrows the mask on one node, and the program does not see it.
 *
 * For a thread on its private stack, without the lock, unless said otherwise. */
#ifndef OPENPOP_PROCESS_AFFINITY_H
#define OPENPOP_PROCESS_AFFINITY_H

#include "node/thread/thread.h"

void process_affinity_open(void);
const struct thread_cpus *process_affinity_job_cpus(void);

/* Lock held. Clears the binding that a new thread has from its creator or from the slot's last user. */
void process_affinity_begin(struct thread *thread);
/* Lock held. Sets the thread's mask, and applies it on this node. */
void process_affinity_adopt(struct thread *thread, const struct thread_cpus *mask);
/* At home. If the program chose the thread's mask, gives all of it to the kernel, and returns true. */
bool process_affinity_before_exec(struct thread *thread);
/* The mask that the program sees. */
struct thread_cpus process_affinity_of(const struct thread *subject);
/* Sets the runtime's binding, in this machine's numbers. */
void process_affinity_bind(struct thread *thread, struct thread_cpus cpus);

/* sched_getaffinity, on any node, and sched_setaffinity, at home. They may return THREAD_NOT_EMULATED. */
long process_affinity_get(const struct thread *caller, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
long process_affinity_set(struct thread *caller, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* The `pid` with which the runtime sets the caller's mask. */
#define PROCESS_AFFINITY_BY_RUNTIME INT32_MIN

/* These work on the program's stack too. */
long process_affinity_getcpu(unsigned *cpu, unsigned *numa_node);
/* See number_cpus in job/migration.h. */
void process_affinity_number(uint64_t *cpus, unsigned node);

#endif
