/* A trace as a timeline that Perfetto opens: JSON trace events, with a process for each node. */
#ifndef OPENPOP_TOOLS_TRACE_TIMELINE_H
#define OPENPOP_TOOLS_TRACE_TIMELINE_H

#include <stdio.h>

#include "tools/trace/reader.h"

/* Where a function is NULL, the address is shown. */
struct trace_timeline_names {
    const char *(*region)(uint64_t function);
    const char *(*code)(uint64_t instruction);
};

/* Rewinds the reader and streams all of it. Errors stay in the reader and in `out`. */
void trace_timeline_write(struct trace_reader *reader, const struct trace_timeline_names *names, FILE *out);

#endif
