/* The runtime's part in the trace that OPENPOP_TRACE asks for. Without one, each of these is a load and a
 * branch. `self` is the caller's own descriptor. */
#ifndef OPENPOP_TEAM_TRACE_H
#define OPENPOP_TEAM_TRACE_H

#include "base/span.h"
#include "sched/cache.h"
#include "team/team.h"
#include "trace/event.h"

/* For the library's constructor, after base_span_find. */
void team_trace_startup(void);

void team_trace_step(const struct team_thread *self, enum trace_step step, const void *code);

/* `code` is the region's function at a fork, and the caller of a single. */
static inline void team_trace(const struct team_thread *self, enum trace_step step, const void *code)
{
    if (BASE_UNLIKELY(base_recorder()))
        team_trace_step(self, step, code);
}

/* Returns `chosen`. */
static inline bool team_trace_single(const struct team_thread *self, bool chosen, const void *caller)
{
    if (BASE_UNLIKELY(base_recorder()) && chosen)
        team_trace_step(self, TRACE_SINGLE, caller);
    return chosen;
}

/* These record a decision if it is news. */
void team_trace_loop(const struct team_thread *self, const void *site, const struct sched_machine *machine,
                     const struct sched_cache *cache);
/* Without the governor's lock. */
void team_trace_placements(void);

/* The rest is for the trace's own files. */

/* On one machine the file is taken at the first region, so that a shell or another wrapper leaves it to the
 * program. */
void team_trace_begin(void);
/* Those that have been loaded since the last call. */
void team_trace_modules(const struct trace_recorder *recorder);
void team_trace_region_reason(const struct trace_recorder *recorder, const struct team_thread *primary);
void team_trace_last_reasons(const struct trace_recorder *recorder);
/* Puts a record of `size` bytes, followed by as much of `text` as fits. */
void team_trace_put_text(const struct trace_recorder *recorder, const struct trace_head *record, size_t size,
                         const char *text);

#endif
