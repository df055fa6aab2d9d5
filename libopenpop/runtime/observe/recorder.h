/* The recorder on one machine. A helper thread writes the file for as long as any thread that has recorded
 * lives. Any thread. */
#ifndef OPENPOP_OBSERVE_RECORDER_H
#define OPENPOP_OBSERVE_RECORDER_H

#include "common/trace/event.h"

/* For the library's constructor: the trace's time begins. */
const struct trace_recorder *observe_recorder_open(void);

/* From now on no thread is started to write. */
void observe_recorder_note_exit(void);
/* Writes the rest and the end, if it has started. */
void observe_recorder_finish(void);

/* In the child of a fork, which must record nothing more. */
void observe_recorder_abandon(void);

/* For any recorder: puts a record of `size` bytes, followed by as much of `text` as fits. */
void observe_put_text(const struct trace_recorder *recorder, const struct trace_head *record, size_t size,
                      const char *text);

#endif
