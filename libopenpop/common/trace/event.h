/* The interface between the runtime and the recorder. On one machine the recorder is
 * runtime/observe/recorder.h. In a job it is node/trace/recorder.h, whose memory is private to each node, so
 * that recording moves no pages. Any thread. */
#ifndef OPENPOP_TRACE_EVENT_H
#define OPENPOP_TRACE_EVENT_H

#include <stdbool.h>
#include <stddef.h>

#include "common/trace/format.h"

enum trace_step {
    TRACE_FORK,        /* the primary thread begins a region, and its share of it */
    TRACE_ENTER,       /* another member begins its share */
    TRACE_LEAVE,       /* any member has finished its share */
    TRACE_JOIN,        /* the primary thread ends the region */
    TRACE_ARRIVE,      /* the thread arrives at a barrier */
    TRACE_PASS,        /* it leaves that barrier */
    TRACE_SINGLE,      /* the thread runs the `single` at `code` */
    TRACE_TASKS_BEGIN, /* it begins to run tasks, perhaps while it waits at a barrier or a join */
    TRACE_TASKS_END,   /* it has run out of them */
};

/* Copied and compared as one word: a wide load of narrow stores would stall. */
union trace_member {
    uint64_t word;
    struct {
        uint32_t thread;
        uint16_t domain;
        uint16_t level;
    };
};

static inline union trace_member trace_member(uint32_t thread, uint16_t domain, uint16_t level)
{
    return (union trace_member){thread | (uint64_t)domain << 32 | (uint64_t)level << 48};
}

/* Each step reads only the fields that it needs. The two steps for tasks read none. */
struct trace_event {
    uint64_t code;  /* of a region, its function */
    uint64_t nodes; /* at a fork and a join */
    union trace_member member;
    uint32_t team_size;
    uint32_t phase;
};

/* What a step may ask of the runtime. */
#define TRACE_WANTS_MODULES 1U
#define TRACE_WANTS_REASON 2U /* for the region that has just ended */

enum trace_change {
    TRACE_UNCHANGED,
    TRACE_REPEATED, /* unchanged for the 2nd, 4th, 8th time and so on, so worth a record with newer figures */
    TRACE_CHANGED
};

struct trace_recorder {
    /* Takes over the descriptor, and writes what has been put so far. */
    void (*start)(int file);
    /* Fills in the head's node and time, and the thread of TRACE_MEMORY. */
    void (*put)(struct trace_head *record);
    unsigned (*step)(enum trace_step step, const struct trace_event *event);
    /* Compares a decision with the last one about `subject`. Equal decisions have equal digests. */
    enum trace_change (*change_of)(uint64_t subject, uint64_t digest);

    /* Only in a job. Call the first for every heap block, and put its record if it returns true. */
    bool (*wants_block)(uint64_t address, uint64_t size);
    void (*release_block)(uint64_t address);
};

/* Room for a record of any size. */
union trace_room {
    union trace_record record;
    char bytes[TRACE_MAX_RECORD];
};

#define TRACE_HEAD(kind_, type)                                                                              \
    {                                                                                                        \
        .kind = (kind_), .size = sizeof(struct type)                                                         \
    }

#endif
