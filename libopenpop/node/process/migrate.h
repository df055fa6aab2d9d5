/* Where a thread migrates. Its signal handler sends the interrupted registers to the thread's proxy on the
 * other node, which loads them into its own signal frame and returns. That works at any instruction.
 *
 * Unless said otherwise, these are for a thread's own outermost signal handler, with the context that it has
 * interrupted. Each returns once the thread is back on this node, with its registers of that time in
 * `context`. */
#ifndef OPENPOP_PROCESS_MIGRATE_H
#define OPENPOP_PROCESS_MIGRATE_H

#include "node/thread/thread.h"

void process_migrate_open(void);

/* `signal` is that of a THREAD_FOR_FAULT, and otherwise 0. */
void process_migrate(struct thread *thread, struct arch_context *context, unsigned node,
                     enum thread_migration_reason reason, int signal);
/* After a system call: returns the thread to its assigned node, unless signals keep it at home for now. */
void process_migrate_back(struct thread *thread, struct arch_context *context, bool from_handler);
/* Waits for the first registers of a new kernel thread. */
void process_migrate_begin(struct thread *thread, struct arch_context *context);
/* Starts a new thread at the origin with the registers in its inbox. Any thread. */
void process_migrate_admit(struct thread *child, unsigned assigned_node);

/* Lock held. */
void process_migrate_count(struct job_counters *counters);

#endif
