#include "team/trace.h"

#include <string.h>

#include "team/layout.h"

static uint64_t nodes_of(const struct team *team)
{
    const struct team_layout *layout = team->layout;
    if (!base_span)
        return 1;
    uint64_t nodes = layout ? 0 : UINT64_C(1) << base_span->node();
    for (unsigned site = 0; layout && site < layout->site_count; site++)
        nodes |= UINT64_C(1) << layout->sites[site].node;
    return nodes;
}

void team_trace_step(const struct team_thread *self, enum trace_step step, const void *code)
{
    if (step == TRACE_FORK && !base_span)
        team_trace_begin();
    const struct trace_recorder *recorder = base_recorder();
    if (!recorder)
        return;
    /* At a fork, the primary thread has yet to count the region's first phase. */
    struct trace_event event = {.code = (uintptr_t)code,
                                .team_size = self->size,
                                .phase = (uint32_t)self->phase + (step == TRACE_FORK),
                                .domain = (uint16_t)team_domain(self)};
    if (step == TRACE_FORK || step == TRACE_ENTER) {
        event.level = (uint16_t)BASE_MIN(team_level(self), UINT16_MAX);
        event.thread = team_ancestor(self, 1)->number;
    }
    if (step == TRACE_FORK || step == TRACE_JOIN)
        event.nodes = nodes_of(self->team);
    unsigned wants = recorder->step(step, &event);
    if (BASE_UNLIKELY(wants & TRACE_WANTS_MODULES))
        team_trace_modules(recorder);
    if (BASE_UNLIKELY(wants & TRACE_WANTS_REASON))
        team_trace_region_reason(recorder, self);
}

void team_trace_put_text(const struct trace_recorder *recorder, const struct trace_head *record, size_t size,
                         const char *text)
{
    size_t length = strnlen(text, TRACE_MAX_RECORD - size - 1),
           words = (size + length) / sizeof(uint64_t) + 1;
    uint64_t whole[words];
    whole[words - 1] = 0;
    memcpy(whole, record, size);
    memcpy((char *)whole + size, text, length);
    memcpy((char *)whole + offsetof(struct trace_head, size), &(uint16_t){(uint16_t)sizeof whole},
           sizeof(uint16_t));
    recorder->put((struct trace_head *)whole);
}
