/* Reads a trace record by record, in bounded memory (under 64 MB).
 *
 * Every record that it returns is of a known kind and has been checked: sizes and counts fit, texts end,
 * nodes, domains and threads are in range, times are at most TRACE_MAX_NS, and no range of addresses wraps.
 * Enums and flags may have values that a later release added. */
#ifndef OPENPOP_TOOLS_TRACE_READER_H
#define OPENPOP_TOOLS_TRACE_READER_H

#include <stdbool.h>

#include "common/trace/format.h"

struct trace_reader;

/* Never NULL: ask trace_reader_error next. */
struct trace_reader *trace_reader_open(const char *path);
void trace_reader_close(struct trace_reader *reader);

/* NULL, or why reading has stopped: a sentence for the user that names the file. */
const char *trace_reader_error(const struct trace_reader *reader);

/* Valid until the reader is closed, if it opened without an error. */
const struct trace_start *trace_reader_start(const struct trace_reader *reader);

/* The next record after the start, valid until the next call; NULL at the end or on an error. They come in
 * order of time, but for one that reached the file over a hundred thousand records late. */
const union trace_record *trace_reader_next(struct trace_reader *reader);

/* After the last record: false if the trace was cut short, as by a crash. That is no error. */
bool trace_reader_is_complete(const struct trace_reader *reader);

/* For another pass, which ends where the first did even if the file has grown. False on an error. */
bool trace_reader_rewind(struct trace_reader *reader);

/* The part of the file that this pass has read, from 0 to 1. */
double trace_reader_progress(const struct trace_reader *reader);

#endif
