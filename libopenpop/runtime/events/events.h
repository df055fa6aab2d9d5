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
    EVENTS_REGION_BEGIN = 1 << 0, /* on the primary thread; `code` is the region's function */
    EVENTS_SHARE_BEGIN = 1 << 1,  /* on every other member; `code` is the same */
    EVENTS_SHARE_END = 1 << 2,    /* on every member */
    EVENTS_REGION_END = 1 << 3,   /* on the primary thread, after the join */
    EVENTS_BARRIER_BEGIN = 1 << 4,
    EVENTS_BARRIER_END = 1 << 5,
    EVENTS_SINGLE = 1 << 6,       /* the thread runs the `single` at `code` */
    EVENTS_LOOP_DECIDED = 1 << 7, /* HetProbe has decided about the loop at `code`; see `decision` */
    EVENTS_LOOP_END = 1 << 8,     /* the thread has finished its part of that loop; see `iterations` */

    /* These come without. */
    EVENTS_TASKS_BEGIN = 1 << 9, /* a thread that waits at a barrier or a join begins to run tasks */
    EVENTS_TASKS_END = 1 << 10,  /* it has run out of them */
    EVENTS_PLACEMENT = 1 << 11,  /* the choice of nodes may have changed; the emitter holds no lock */
    EVENTS_ALLOCATE = 1 << 12,   /* the program's call of malloc at `code` has returned `block` */
    EVENTS_FREE = 1 << 13,       /* the program is about to free block.start */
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
    enum events_kind kind;
    const struct team_thread *self;
    const void *code;
    const union events_detail *detail;
};

typedef void events_handler(const struct events_event *event);

/* `kinds` has a bit for each that is wanted. Only in the library's constructor, before there are other
 * threads. A subscription lasts for ever. Handlers are called in the order in which they subscribed. */
void events_subscribe(unsigned kinds, events_handler *handler);

/* Every node reads this at every event, so it shares its page with nothing that is written. */
extern struct events_table {
    _Alignas(4096) unsigned kinds; /* of all subscribers together */
    unsigned count;
    struct events_subscriber {
        unsigned kinds;
        events_handler *handler;
    } subscribers[4];
} events_table __attribute__((visibility("hidden")));

static inline bool events_are_wanted(enum events_kind kind)
{
    return BASE_UNLIKELY(events_table.kinds & kind);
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
