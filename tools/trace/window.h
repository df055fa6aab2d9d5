/* Puts records that come nearly in order of time into that order, by holding some back in a binary heap. */
#ifndef OPENPOP_TOOLS_TRACE_WINDOW_H
#define OPENPOP_TOOLS_TRACE_WINDOW_H

#include <stdbool.h>
#include <stddef.h>

#include "common/trace/format.h"

/* Starts zeroed. */
struct trace_window {
    struct trace_held *heap;
    size_t count, bytes;
    uint64_t added;
    union trace_record *taken;
};

bool trace_window_is_full(const struct trace_window *window);
/* Keeps a copy. Only if it is not full. */
void trace_window_add(struct trace_window *window, const union trace_record *record);
/* The earliest, or NULL. Valid until the next take. Records of equal time keep their order. */
const union trace_record *trace_window_take(struct trace_window *window);
void trace_window_clear(struct trace_window *window);

#endif
