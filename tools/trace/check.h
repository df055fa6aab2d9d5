/* Whether a record keeps the promises of reader.h. Pure. */
#ifndef OPENPOP_TOOLS_TRACE_CHECK_H
#define OPENPOP_TOOLS_TRACE_CHECK_H

#include <stdbool.h>

#include "common/trace/format.h"

/* `record` is of a known kind, and head.size bytes of it exist. For the start itself, pass it twice. */
bool trace_record_is_sound(const union trace_record *record, const struct trace_start *start);

#endif
