/* The recorder on one machine. A thread of its own writes the file, while any thread that has recorded lives.
 */
#ifndef OPENPOP_EVENTS_RECORDER_H
#define OPENPOP_EVENTS_RECORDER_H

#include "common/trace/event.h"

/* For the library's constructor: the trace's time begins. */
const struct trace_recorder *trace_local_open(void);

/* From now on no thread is started to write. */
void trace_local_note_exit(void);
/* Writes the rest and the end, if it has started. */
void trace_local_finish(void);

/* In the child of a fork, which must record nothing more. */
void trace_local_abandon(void);

#endif
