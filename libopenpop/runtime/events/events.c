#include "runtime/events/events.h"

#include <assert.h>

struct events_table events_table;

void events_subscribe(enum events_kind kind, events_handler *handler)
{
    unsigned count = 0;
    while (events_table.handlers[kind][count])
        count++;
    assert(count < EVENTS_MAX_SUBSCRIBERS);
    events_table.handlers[kind][count] = handler;
}

void events_deliver(const struct team_thread *self, const void *code, const union events_detail *detail,
                    enum events_kind kind)
{
    const struct events_event event = {self, code, detail};
    for (events_handler **handler = events_table.handlers[kind]; *handler; handler++)
        (*handler)(&event);
}
