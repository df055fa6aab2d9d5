/* Moving a thread between nodes. For a thread's own outermost signal handler, with the context that it
 * interrupted. Each call returns once some state is back in `context`, perhaps from a much later time. */
#ifndef OPENPOP_CLUSTER_MOVE_H
#define OPENPOP_CLUSTER_MOVE_H

#include "cluster/thread.h"

void cluster_move_open(void);

void cluster_move(struct cluster_thread *thread, struct os_context *context, unsigned node,
                  enum cluster_errand errand, int signal);
/* After a system call: returns the thread to its seat, unless signals keep it at home for now. */
void cluster_move_back(struct cluster_thread *thread, struct os_context *context, bool from_handler);
/* Waits for the first state of a new kernel thread. */
void cluster_move_begin(struct cluster_thread *thread, struct os_context *context);
/* Hands a new thread at the origin its first state, which is in its inbox. Any thread. */
void cluster_move_admit(struct cluster_thread *child, unsigned seat);

/* Lock held. */
void cluster_move_count(struct span_counters *counters);

#endif
