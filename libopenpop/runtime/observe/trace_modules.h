/* Records the program and its libraries, so that a report can name addresses. Any thread. */
#ifndef OPENPOP_OBSERVE_TRACE_MODULES_H
#define OPENPOP_OBSERVE_TRACE_MODULES_H

#include "common/trace/event.h"

/* Records those that have been loaded since the last call. */
void observe_trace_modules(const struct trace_recorder *recorder);

#endif
