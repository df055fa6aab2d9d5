/* The runtime's part in the trace that OPENPOP_TRACE asks for. Without one, each of these is a load and a
 * branch. `self` is the caller's own descriptor. */
#ifndef OPENPOP_TEAM_TRACE_H
#define OPENPOP_TEAM_TRACE_H

#include "common/job/job.h"
#include "common/trace/event.h"
#include "runtime/policy/cache.h"
#include "runtime/team/team.h"

/* For the library's constructor, after job_find. */
void team_trace_startup(void);

/* On one machine the file is taken at the first region, so that a shell or another wrapper leaves it to the
 * program. */
extern _Atomic bool team_trace_has_begun __attribute__((visibility("hidden")));
void team_trace_begin(void);

uint64_t team_trace_nodes(const struct team *team);
void team_trace_answer(const struct trace_recorder *recorder, const struct team_thread *self, unsigned wants);

/* `step` is a constant. `code` is the region's function as it begins, and the caller of a single. */
__attribute__((always_inline)) static inline void team_trace(const struct team_thread *self,
                                                             enum trace_step step, const void *code)
{
    const struct trace_recorder *recorder = job_recorder();
    if (BASE_LIKELY(!recorder))
        return;
    bool begins = step == TRACE_FORK || step == TRACE_ENTER, leads = step == TRACE_FORK || step == TRACE_JOIN;
    if (step == TRACE_FORK && !team_trace_has_begun)
        team_trace_begin();
    /* At a fork, the primary thread has yet to count the region's first phase. */
    struct trace_event event = {.code = (uintptr_t)code,
                                .nodes = leads && job_current ? team_trace_nodes(self->team) : 1,
                                .member = trace_member(begins ? team_ancestor(self, 1)->number : 0,
                                                       (uint16_t)team_domain(self),
                                                       begins ? (uint16_t)team_level(self) : 0),
                                .team_size = self->size,
                                .phase = (uint32_t)self->phase + (step == TRACE_FORK)};
    unsigned wants = recorder->step(step, &event);
    if (leads && wants)
        team_trace_answer(recorder, self, wants);
}

/* Returns `chosen`. */
static inline bool team_trace_single(const struct team_thread *self, bool chosen, const void *caller)
{
    if (chosen)
        team_trace(self, TRACE_SINGLE, caller);
    return chosen;
}

/* These record a decision if it is news. */
void team_trace_loop(const struct team_thread *self, const void *site, const struct policy_machine *machine,
                     const struct policy_cache *cache);
/* Without the governor's lock. */
void team_trace_placements(void);

/* The rest is for the trace's own files. */

/* Those that have been loaded since the last call. */
void team_trace_modules(const struct trace_recorder *recorder);
void team_trace_region_reason(const struct trace_recorder *recorder, const struct team_thread *primary);
void team_trace_last_reasons(const struct trace_recorder *recorder);
/* Puts a record of `size` bytes, followed by as much of `text` as fits. */
void team_trace_put_text(const struct trace_recorder *recorder, const struct trace_head *record, size_t size,
                         const char *text);

#endif
