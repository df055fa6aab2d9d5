/* Brings every node's records to the trace file. A thread at the origin asks the nodes at each tick, which
 * also keeps their clocks in step, and a node sends nothing unasked: a slow disk fills only the threads'
 * logs. */
#ifndef OPENPOP_PROCESS_TRACE_WRITER_H
#define OPENPOP_PROCESS_TRACE_WRITER_H

#include <stdbool.h>

void process_trace_writer_open(void);

/* At the origin, without the hub's lock. Each waits for the writer, but not for long. */

void process_trace_writer_start(int file);
/* The process is about to die, or to become another program. Does nothing without a trace. */
void process_trace_writer_flush(bool exits);

#endif
