/* A trace as a timeline that Perfetto opens: JSON trace events, with a process for each node. */
#ifndef OPENPOP_TOOLS_TRACE_TIMELINE_H
#define OPENPOP_TOOLS_TRACE_TIMELINE_H

#include <stdio.h>

#include "tools/trace/reader.h"

/* Each returns any text, which need last only until the next call, or NULL to have the address shown. */
struct trace_timeline_names {
    const char *(*region)(void *context, uint64_t function);
    const char *(*code)(void *context, uint64_t instruction);
    void *context;
};

/* Rewinds the reader and streams all of it. False if the reader fails; the caller checks `out`. */
bool trace_timeline_write(struct trace_reader *reader, const struct trace_timeline_names *names, FILE *out);

#endif
