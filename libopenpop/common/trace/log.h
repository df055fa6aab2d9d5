/* What one thread has recorded on one node: a ring of records, and running totals. The thread writes, and the
 * collector reads meanwhile; neither waits for the other. */
#ifndef OPENPOP_TRACE_LOG_H
#define OPENPOP_TRACE_LOG_H

#include "common/trace/node.h"

#define TRACE_RING_SIZE (512U << 10)
#define TRACE_TALLIES 4000
#define TRACE_INDEX_SIZE 8192

struct trace_key {
    uint64_t region;
    uint64_t single; /* 0 in the tally of the region itself */
    union trace_member member;
};

enum trace_figure {
    TRACE_SHARES,
    TRACE_BARRIERS,
    TRACE_FORKS,
    TRACE_TIMED_FORKS,
    /* Timers. A stopped timer holds twice its time so far. Starting it subtracts twice the current time and
     * adds 1, so an odd value means that it runs. The collector can thus read the time of an unfinished call
     * from one word. */
    TRACE_SHARE_TIMER,
    TRACE_BARRIER_TIMER,
    TRACE_FORK_TIMER,
    TRACE_FIGURES
};

/* Decides which of many short calls are timed. */
struct trace_sampler {
    int64_t credit_ns;
    uint64_t usual_ns[2]; /* 16 times the running mean of a short share, and of a short region */
};

struct trace_tally {
    struct trace_key key;
    _Atomic uint64_t figures[TRACE_FIGURES];
    _Atomic uint64_t nodes, team_size;
    struct trace_sampler calls, barriers;
};

enum trace_loss {
    TRACE_LOST_FAULTS,
    TRACE_LOST_OTHERS,
    TRACE_THINNED_CALLS,
    TRACE_THINNED_BLOCKS,
    TRACE_LOSSES
};

/* Starts zeroed. Most of it is never touched, and so takes no memory. */
struct trace_log {
    struct trace_log *next;
    _Atomic uint64_t written; /* bytes that have gone into the ring */
    _Atomic uint32_t tally_count;
    _Atomic uint64_t losses[TRACE_LOSSES];
    uint64_t recorded[2], last_recorded[2]; /* how many regions and shares have had records, and when */
    struct trace_tally overflow;            /* takes the counts once `tallies` is full; never collected */

    /* Only the collector writes these three. */
    _Alignas(ARCH_CACHE_LINE) _Atomic uint64_t collected;
    uint64_t reported_losses[TRACE_LOSSES];
    uint64_t reported[TRACE_TALLIES][TRACE_FIGURES];

    uint16_t index[TRACE_INDEX_SIZE]; /* by hash: 1 + a tally's place */
    struct trace_tally tallies[TRACE_TALLIES];
    char ring[TRACE_RING_SIZE];
};

/* Makes the log known to the collector, for ever. */
void trace_log_register(struct trace_log *log);

/* Fills in the head's node and time. Without room, it counts the record as lost. */
void trace_log_put(struct trace_log *log, struct trace_head *record, uint64_t time);
size_t trace_log_room(const struct trace_log *log);

struct trace_tally *trace_log_tally(struct trace_log *log, uint64_t region, uint64_t single,
                                    union trace_member member);

/* For a word that only the caller writes. */
static inline uint64_t trace_add(_Atomic uint64_t *word, uint64_t amount)
{
    uint64_t sum = atomic_load_explicit(word, memory_order_relaxed) + amount;
    atomic_store_explicit(word, sum, memory_order_relaxed);
    return sum;
}

#endif
