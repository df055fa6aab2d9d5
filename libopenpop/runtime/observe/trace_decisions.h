/* Records the runtime's decisions in the words of the statistics, whenever they change. Any thread. */
#ifndef OPENPOP_OBSERVE_TRACE_DECISIONS_H
#define OPENPOP_OBSERVE_TRACE_DECISIONS_H

#include "common/trace/event.h"
#include "runtime/events/events.h"

/* For an EVENTS_LOOP_DECIDED. */
void observe_trace_loop(const struct trace_recorder *recorder, const struct events_event *event);
void observe_trace_placements(const struct trace_recorder *recorder);
/* Why the region that `primary` has just ended ran where it did. */
void observe_trace_region_reason(const struct trace_recorder *recorder, const struct team_thread *primary);
/* All decisions in force, with their final figures. */
void observe_trace_last_reasons(const struct trace_recorder *recorder);

#endif
