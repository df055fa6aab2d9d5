#include "runtime/team/trace.h"

#include <string.h>

#include "runtime/team/layout.h"

uint64_t team_trace_nodes(const struct team *team)
{
    const struct team_layout *layout = team->layout;
    uint64_t nodes = layout ? 0 : UINT64_C(1) << job_current->migration.node();
    for (unsigned site = 0; layout && site < layout->site_count; site++)
        nodes |= UINT64_C(1) << layout->sites[site].node;
    return nodes;
}

void team_trace_answer(const struct trace_recorder *recorder, const struct team_thread *self, unsigned wants)
{
    if (wants & TRACE_WANTS_MODULES)
        team_trace_modules(recorder);
    if (wants & TRACE_WANTS_REASON)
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
