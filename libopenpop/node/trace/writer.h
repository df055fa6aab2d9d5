/* Brings every node's records to the trace file. At each tick a helper thread at the origin asks the nodes
 * for their records, which also keeps their clocks in step. A node sends nothing unasked, so a slow disk
 * fills only the threads' logs. */
#ifndef OPENPOP_TRACE_WRITER_H
#define OPENPOP_TRACE_WRITER_H

#include <stdbool.h>

/* Call it once on every node, as that joins the job. `enable` is called there when recording is to begin. */
void trace_writer_open(void (*enable)(void));

/* Any thread at the origin may call these two, without the lock. They wait for the writer, with a time-out.
 */

void trace_writer_start(int file);
/* Call it before the process dies or executes another program. It does nothing without a trace. */
void trace_writer_flush(bool exits);

#endif
