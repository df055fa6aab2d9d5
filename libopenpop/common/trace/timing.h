/* Follows one thread through regions and barriers, and keeps its totals. Only that thread may call.
 *
 * Reading the clock would add a tenth to the time of a tiny region. So each region has credit for timing,
 * which grows with the time that its calls take. When that is spent, only a sample of the calls is timed, the
 * same in every thread, and the others are estimated by the running mean. */
#ifndef OPENPOP_TRACE_TIMING_H
#define OPENPOP_TRACE_TIMING_H

#include "common/trace/log.h"

/* Regions that are nested deeper count as part of those around them. */
#define TRACE_DEPTH 4

struct trace_frame {
    uint64_t region;
    union trace_member member;    /* with the domain that the thread is bound to */
    struct trace_tally *tally;    /* kept for the next call; NULL or in the current log */
    uint64_t forked, entered;     /* if the call is timed */
    uint64_t arrived;             /* at the last barrier that was timed, or else at the region */
    uint64_t idle_since, wait_ns; /* in this barrier */
    uint64_t barrier_ns;
    uint64_t nodes;
    uint32_t tick, barrier_tick; /* when the call began, and its last barrier */
    uint32_t phase, first_phase;
    uint8_t timers;           /* a bit for each that runs, from TRACE_SHARE_TIMER */
    bool leads, timed;        /* it is the primary thread; this call is timed */
    bool waiting, timed_wait; /* at a barrier */
    bool left, runs_tasks;    /* its share is over; it is running tasks */
};

/* Starts zeroed, and migrates with its thread. */
struct trace_timing {
    uint32_t depth;
    uint32_t thread;
    uint64_t suspended; /* when */
    bool in_single;
    bool has_recorded_stack;
    struct trace_frame frames[TRACE_DEPTH]; /* the first stays as it was after the region */
};

/* One for each enum trace_step. They return the TRACE_WANTS_ bits: a new region asks for the modules. */
extern unsigned (*const trace_timing_steps[])(struct trace_timing *timing, struct trace_log *log,
                                              const struct trace_event *event)
    __attribute__((visibility("hidden")));

/* Call the first before a thread leaves its node or ends, and the second when it has arrived on another. */
void trace_timing_suspend(struct trace_timing *timing, struct trace_log *log, bool for_good);
void trace_timing_resume(struct trace_timing *timing, struct trace_log *log);

/* Fills in the region, thread and phase, and the flags that follow from them. */
void trace_timing_locate(const struct trace_timing *timing, struct trace_fault *fault);

#endif
