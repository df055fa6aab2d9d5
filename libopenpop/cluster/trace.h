/* A job's trace: each thread's log on each node, and what only this library can see. Call the hooks only if
 * cluster_traced is set, on the private stack and without the hub's lock. */
#ifndef OPENPOP_CLUSTER_TRACE_H
#define OPENPOP_CLUSTER_TRACE_H

#include "cluster/thread.h"

extern _Atomic bool cluster_traced __attribute__((visibility("hidden")));
extern const struct trace_recorder cluster_trace_recorder;

/* Makes this node record. */
void cluster_trace_enable(void);

/* A trap has begun, which may have to wait for pages. */
void cluster_trace_trap(struct cluster_thread *thread, const siginfo_t *info,
                        const struct os_context *context, bool is_call);
/* Returns what the thread takes along in its passport. */
const struct trace_course *cluster_trace_departure(struct cluster_thread *thread,
                                                   const struct os_context *context, unsigned node,
                                                   enum cluster_errand errand);
void cluster_trace_arrival(struct cluster_thread *thread);

/* After a call that may have changed the mappings, traced or not. Returns `result`. */
long cluster_trace_mapping(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS],
                           long result);

#endif
