/* Records in a job's trace which code has allocated each heap block. Any thread. */
#ifndef OPENPOP_OBSERVE_TRACE_HEAP_H
#define OPENPOP_OBSERVE_TRACE_HEAP_H

#include "common/trace/event.h"

/* Loads the unwinder, before the first block. Without it, a record names only the caller of malloc. */
void observe_trace_heap_startup(void);

/* `caller` is the return address of malloc. */
void observe_trace_block(const struct trace_recorder *recorder, const void *block, size_t size,
                         const void *caller);

#endif
