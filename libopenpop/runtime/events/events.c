#include "runtime/events/events.h"

#include <assert.h>

#include "common/base/caller.h"

struct events_table events_table;

void events_subscribe(unsigned kinds, events_handler *handler)
{
    assert(events_table.count < BASE_COUNT(events_table.subscribers));
    events_table.subscribers[events_table.count++] = (struct events_subscriber){kinds, handler};
    events_table.kinds |= kinds;
}

void events_deliver(const struct team_thread *self, const void *code, const union events_detail *detail,
                    enum events_kind kind)
{
    BASE_CALLER_KEEP_FP;
    const struct events_event event = {kind, self, code, detail};
    for (unsigned i = 0; i < events_table.count; i++)
        if (events_table.subscribers[i].kinds & kind)
            events_table.subscribers[i].handler(&event);
}
