/* The stream of events. The runtime emits what happens here and does not know who listens; the subscribers
 * lie in runtime/observe/. Without a subscriber, an event costs one load and one branch.
 *
 * Any thread may emit. A handler runs on the thread that emits, on whichever node that is. */
#ifndef OPENPOP_EVENTS_EVENTS_H
#define OPENPOP_EVENTS_EVENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/compiler.h"

struct policy_cache;
struct policy_machine;
struct team_thread;

enum events_kind {
    /* These come with the thread's descriptor. */
    EVENTS_REGION_BEGIN, /* on the primary thread, before its share; `code` is the region's function */
    EVENTS_SHARE_BEGIN,  /* on every other member; `code` is the same */
    EVENTS_SHARE_END,    /* on every member */
    EVENTS_REGION_END,   /* on the primary thread, after the join */
    EVENTS_BARRIER_BEGIN,
    EVENTS_BARRIER_END,
    EVENTS_SINGLE,       /* the thread runs the `single` at `code` */
    EVENTS_LOOP_DECIDED, /* HetProbe has decided about the loop at `code`; see `decision` */
    EVENTS_LOOP_END,     /* the thread has finished its part of that loop; see `iterations` */

    /* These come without. */
    EVENTS_TASKS_BEGIN, /* a thread that waits at a barrier or a join begins to run tasks */
    EVENTS_TASKS_END,   /* it has run out of them */
    EVENTS_PLACEMENT,   /* the choice of nodes may have changed; the emitter holds no lock */
    EVENTS_ALLOCATE,    /* the program's call of malloc at `code` has returned `block` */
    EVENTS_FREE,        /* the program is about to free block.start */
    EVENTS_KINDS
};

union events_detail {
    struct {
        const struct policy_machine *machine;
        const struct policy_cache *cache;
        bool probed; /* a probe has just ended */
    } decision;
    uint64_t iterations;
    struct {
        const void *start;
        size_t size;
    } block;
};

/* What the kind does not mention is NULL. */
struct events_event {
    const struct team_thread *self;
    const void *code;
    const union events_detail *detail;
};

typedef void events_handler(const struct events_event *event);

/* Only in the library's constructor, before there are other threads. A subscription lasts for ever. Handlers
 * are called in the order in which they subscribed. */
void events_subscribe(enum events_kind kind, events_handler *handler);

#define EVENTS_MAX_SUBSCRIBERS 3

/* Every node reads this at every event, so it shares its page with nothing that is written. */
extern struct events_table {
    _Alignas(4096)
        events_handler *handlers[EVENTS_KINDS][EVENTS_MAX_SUBSCRIBERS + 1]; /* each ends with NULL */
} events_table __attribute__((visibility("hidden")));

static inline bool events_are_wanted(enum events_kind kind)
{
    return BASE_UNLIKELY(events_table.handlers[kind][0] != NULL);
}

/* For events_emit alone. */
void events_deliver(const struct team_thread *self, const void *code, const union events_detail *detail,
                    enum events_kind kind);

static inline void events_emit(enum events_kind kind, const struct team_thread *self, const void *code,
                               const union events_detail *detail)
{
    if (events_are_wanted(kind))
        events_deliver(self, code, detail, kind);
}

#endif
