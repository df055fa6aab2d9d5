/* A job's trace: each thread's log on each node, and what only this library can see. Call the hooks only if
 * process_traced is set, on the private stack and without the hub's lock. */
#ifndef OPENPOP_PROCESS_TRACE_H
#define OPENPOP_PROCESS_TRACE_H

#include "node/thread/thread.h"

extern _Atomic bool process_traced __attribute__((visibility("hidden")));
extern const struct trace_recorder process_trace_recorder;

/* Makes this node record. */
void process_trace_enable(void);

/* A trap has begun, which may have to wait for pages. */
void process_trace_trap(struct thread *thread, const siginfo_t *info, const struct arch_context *context,
                        bool is_call);
/* Returns what the thread takes along in its header. */
const struct trace_course *process_trace_departure(struct thread *thread, const struct arch_context *context,
                                                   unsigned node, enum thread_migration_reason reason);
void process_trace_arrival(struct thread *thread);

/* After a call that may have changed the mappings, traced or not. Returns `result`. */
long process_trace_mapping(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS],
                           long result);

#endif
