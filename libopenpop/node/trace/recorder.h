/* Records a job's trace on each node: what the runtime reports, and the faults, migrations and mappings that
 * only the node library sees. A thread calls the trace_note_ functions for itself, on its private stack,
 * without the lock, and only if trace_is_enabled is set. */
#ifndef OPENPOP_TRACE_RECORDER_H
#define OPENPOP_TRACE_RECORDER_H

#include "node/thread/thread.h"

extern _Atomic bool trace_is_enabled __attribute__((visibility("hidden")));
extern const struct trace_recorder trace_job_recorder;

/* Call it once on every node, as that joins the job. */
void trace_open(void);

/* A trap has begun, which may have to wait for pages. */
void trace_note_trap(struct thread *thread, const siginfo_t *info, const struct arch_context *context,
                     bool is_call);
/* Returns what the thread takes along in its header. */
const struct trace_timing *trace_note_departure(struct thread *thread, const struct arch_context *context,
                                                unsigned node, enum thread_migration_reason reason);
void trace_note_arrival(struct thread *thread);

/* Call it after any system call that may have changed the mappings, even without a trace. Returns `result`.
 */
long trace_note_mapping(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                        long result);

#endif
