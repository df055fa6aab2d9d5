#include "common/trace/log.h"

#include <string.h>

#include "common/base/compiler.h"

void trace_log_register(struct trace_log *log)
{
    log->next = atomic_load(&trace_node.logs);
    while (!atomic_compare_exchange_weak(&trace_node.logs, &log->next, log))
        continue;
}

size_t trace_log_room(const struct trace_log *log)
{
    /* Pairs with the release in drain_ring. */
    uint64_t collected = atomic_load_explicit(&log->collected, memory_order_acquire);
    return TRACE_RING_SIZE - (atomic_load_explicit(&log->written, memory_order_relaxed) - collected);
}

void trace_log_put(struct trace_log *log, struct trace_head *record, uint64_t time)
{
    if (record->size > trace_log_room(log)) {
        trace_add(&log->losses[record->kind == TRACE_FAULT ? TRACE_LOST_FAULTS : TRACE_LOST_OTHERS], 1);
        return;
    }
    record->node = (uint16_t)trace_node.number;
    record->time = time;
    uint64_t written = atomic_load_explicit(&log->written, memory_order_relaxed);
    size_t at = written % TRACE_RING_SIZE, first = BASE_MIN(record->size, TRACE_RING_SIZE - at);
    memcpy(log->ring + at, record, first);
    memcpy(log->ring, (const char *)record + first, record->size - first);
    atomic_store_explicit(&log->written, written + record->size, memory_order_release);
}

struct trace_tally *trace_log_tally(struct trace_log *log, uint64_t region, uint64_t single,
                                    union trace_member member)
{
    size_t slot = trace_hash(region + 3 * single + member.word);
    for (; log->index[slot %= TRACE_INDEX_SIZE]; slot++) {
        struct trace_tally *tally = &log->tallies[log->index[slot] - 1];
        if (tally->key.region == region && tally->key.single == single &&
            tally->key.member.word == member.word)
            return tally;
    }

    uint32_t count = atomic_load_explicit(&log->tally_count, memory_order_relaxed);
    if (count == TRACE_TALLIES) {
        trace_add(&log->losses[TRACE_LOST_OTHERS], 1);
        return &log->overflow;
    }
    log->tallies[count].key = (struct trace_key){region, single, member};
    log->index[slot] = (uint16_t)(count + 1);
    atomic_store_explicit(&log->tally_count, count + 1, memory_order_release);
    return &log->tallies[count];
}
