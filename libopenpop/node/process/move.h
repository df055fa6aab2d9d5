/* Moving a thread between nodes. For a thread's own outermost signal handler, with the context that it
 * interrupted. Each call returns once some state is back in `context`, perhaps from a much later time. */
#ifndef OPENPOP_PROCESS_MOVE_H
#define OPENPOP_PROCESS_MOVE_H

#include "node/process/thread.h"

void process_move_open(void);

void process_move(struct process_thread *thread, struct arch_context *context, unsigned node,
                  enum process_migration_reason errand, int signal);
/* After a system call: returns the thread to its seat, unless signals keep it at home for now. */
void process_move_back(struct process_thread *thread, struct arch_context *context, bool from_handler);
/* Waits for the first state of a new kernel thread. */
void process_move_begin(struct process_thread *thread, struct arch_context *context);
/* Hands a new thread at the origin its first state, which is in its inbox. Any thread. */
void process_move_admit(struct process_thread *child, unsigned seat);

/* Lock held. */
void process_move_count(struct job_counters *counters);

#endif
