#include "common/trace/collect.h"

#include <string.h>

#include "common/base/compiler.h"
#include "common/trace/checksum.h"

/* Totals lag by at most 1/32 of the run so far, so their number grows only with the logarithm of its length.
 */
#define TOTALS_LAG 32
#define TALLY_SIZE (sizeof(struct trace_region_total) + sizeof(struct trace_share_total))

_Static_assert(TRACE_RING_SIZE + TRACE_TALLIES * TALLY_SIZE + sizeof(struct trace_dropped) <= TRACE_MAX_BLOCK,
               "a whole log fits a block");

static struct trace_log *next_log; /* where an unfinished pass goes on */
static bool with_totals;           /* in this pass */
static uint64_t totals_due;

static void add(struct trace_batch *batch, const void *bytes, size_t size)
{
    memcpy(batch->records + batch->block.size, bytes, size);
    batch->block.size += (uint32_t)size;
}

static void add_record(struct trace_batch *batch, struct trace_head *head, uint64_t now)
{
    head->node = (uint16_t)trace_node.number;
    head->time = now;
    add(batch, head, head->size);
}

static void drain_ring(struct trace_batch *batch, struct trace_log *log, size_t size)
{
    uint64_t collected = atomic_load_explicit(&log->collected, memory_order_relaxed);
    size_t at = collected % TRACE_RING_SIZE, first = BASE_MIN(size, TRACE_RING_SIZE - at);
    add(batch, log->ring + at, first);
    add(batch, log->ring, size - first);
    if (size > 0)
        atomic_store_explicit(&log->collected, collected + size, memory_order_release);
}

static uint64_t growth(uint64_t value, uint64_t *reported)
{
    /* A timer that started after `now` was read is behind, and may be negative. */
    uint64_t grown = (uint64_t)BASE_MAX((int64_t)(value - *reported), 0);
    *reported += grown;
    return grown;
}

static void report_tally(struct trace_batch *batch, const struct trace_tally *tally, uint64_t *reported,
                         uint64_t now)
{
    const struct trace_key *key = &tally->key;
    uint64_t grown[TRACE_FIGURES];
    for (unsigned i = 0; i < TRACE_FIGURES; i++) {
        uint64_t value = atomic_load_explicit(&tally->figures[i], memory_order_relaxed);
        if (i >= TRACE_SHARE_TIMER)
            value = (uint64_t)((int64_t)(value + (value & 1) * (2 * now - 1)) / 2);
        grown[i] = growth(value, &reported[i]);
    }
    if (key->single && grown[TRACE_SHARES]) {
        struct trace_single_total total = {TRACE_HEAD(TRACE_SINGLE_TOTAL, trace_single_total),
                                           .region = key->region, .code = key->single,
                                           .count = grown[TRACE_SHARES], .thread = key->member.thread};
        add_record(batch, &total.head, now);
    } else if (grown[TRACE_SHARES] | grown[TRACE_SHARE_TIMER] | grown[TRACE_BARRIERS] |
               grown[TRACE_BARRIER_TIMER]) {
        struct trace_share_total total = {TRACE_HEAD(TRACE_SHARE_TOTAL, trace_share_total),
                                          .region = key->region,
                                          .calls = grown[TRACE_SHARES],
                                          .ns = grown[TRACE_SHARE_TIMER],
                                          .barriers = grown[TRACE_BARRIERS],
                                          .barrier_ns = grown[TRACE_BARRIER_TIMER],
                                          .thread = key->member.thread,
                                          .domain = key->member.domain,
                                          .level = key->member.level};
        add_record(batch, &total.head, now);
    }
    if (grown[TRACE_FORKS] | grown[TRACE_TIMED_FORKS] | grown[TRACE_FORK_TIMER]) {
        struct trace_region_total total = {TRACE_HEAD(TRACE_REGION_TOTAL, trace_region_total),
                                           .region = key->region,
                                           .calls = grown[TRACE_FORKS],
                                           .timed_calls = grown[TRACE_TIMED_FORKS],
                                           .ns = grown[TRACE_FORK_TIMER],
                                           .nodes = tally->nodes,
                                           .team_size = (uint32_t)tally->team_size,
                                           .level = key->member.level};
        add_record(batch, &total.head, now);
    }
}

static void report_losses(struct trace_batch *batch, struct trace_log *log, uint64_t now)
{
    uint64_t grown[TRACE_LOSSES], any = 0;
    for (unsigned i = 0; i < TRACE_LOSSES; i++)
        any |= grown[i] = growth(log->losses[i], &log->reported_losses[i]);
    struct trace_dropped dropped = {TRACE_HEAD(TRACE_DROPPED, trace_dropped),
                                    .faults = grown[TRACE_LOST_FAULTS], .others = grown[TRACE_LOST_OTHERS],
                                    .thinned_calls = grown[TRACE_THINNED_CALLS],
                                    .thinned_blocks = grown[TRACE_THINNED_BLOCKS]};
    if (any)
        add_record(batch, &dropped.head, now);
}

/* False if it does not fit. */
static bool collect_log(struct trace_batch *batch, struct trace_log *log, uint64_t now)
{
    /* These pair with the releases in log.c. */
    size_t size = atomic_load_explicit(&log->written, memory_order_acquire) - log->collected;
    uint32_t tallies = with_totals ? atomic_load_explicit(&log->tally_count, memory_order_acquire) : 0;
    if (batch->block.size + size + tallies * TALLY_SIZE + sizeof(struct trace_dropped) > TRACE_MAX_BLOCK)
        return false;
    drain_ring(batch, log, size);
    for (uint32_t i = 0; i < tallies; i++)
        report_tally(batch, &log->tallies[i], log->reported[i], now);
    if (with_totals)
        report_losses(batch, log, now);
    return true;
}

bool trace_collect(struct trace_batch *batch, bool thorough)
{
    uint64_t now = trace_host_now();
    if (!next_log) {
        next_log = atomic_load(&trace_node.logs);
        with_totals = thorough || now >= totals_due;
        totals_due = with_totals ? now + now / TOTALS_LAG : totals_due;
    }
    batch->block.size = 0;
    while (next_log && collect_log(batch, next_log, now))
        next_log = next_log->next;
    return !next_log;
}

void trace_collect_end(struct trace_batch *batch)
{
    batch->block.size = 0;
    add_record(batch, &(struct trace_head)TRACE_HEAD(TRACE_END, trace_head), trace_host_now());
}

size_t trace_collect_finish(struct trace_batch *batch)
{
    static uint32_t sequence;
    if (batch->block.size == 0)
        return 0;
    batch->block = trace_make_block(sequence++, batch->records, batch->block.size);
    return sizeof batch->block + batch->block.size;
}
