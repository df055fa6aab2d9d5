/* Moving a thread between nodes. For a thread's own outermost signal handler, with the context that it
 * interrupted. Each call returns once some state is back in `context`, perhaps from a much later time. */
#ifndef OPENPOP_PROCESS_MIGRATE_H
#define OPENPOP_PROCESS_MIGRATE_H

#include "node/thread/thread.h"

void process_migrate_open(void);

void process_migrate(struct thread *thread, struct arch_context *context, unsigned node,
                     enum thread_migration_reason reason, int signal);
/* After a system call: returns the thread to its assigned_node, unless signals keep it at home for now. */
void process_migrate_back(struct thread *thread, struct arch_context *context, bool from_handler);
/* Waits for the first state of a new kernel thread. */
void process_migrate_begin(struct thread *thread, struct arch_context *context);
/* Hands a new thread at the origin its first state, which is in its inbox. Any thread. */
void process_migrate_admit(struct thread *child, unsigned assigned_node);

/* Lock held. */
void process_migrate_count(struct job_counters *counters);

#endif
