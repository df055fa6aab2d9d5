/* What all recording threads of one node share. Any thread.
 *
 * Nothing in this folder needs libc, because it is built into both the runtime and the node library. */
#ifndef OPENPOP_TRACE_NODE_H
#define OPENPOP_TRACE_NODE_H

#include <stdatomic.h>

#include "common/arch/cpu.h"
#include "common/trace/event.h"

/* How often the logs are collected. */
#define TRACE_TICK_NS 10000000

struct trace_node {
    _Alignas(ARCH_CACHE_LINE) unsigned number;
    _Atomic uint32_t tick; /* counts collections: a clock that costs one load */
    _Atomic(struct trace_log *) logs;
    uint64_t reading_ns; /* what trace_host_now takes */
};

extern struct trace_node trace_node __attribute__((visibility("hidden")));

static inline uint32_t trace_tick(void)
{
    return atomic_load_explicit(&trace_node.tick, memory_order_relaxed);
}

static inline uint64_t trace_hash(uint64_t value)
{
    return value * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

/* Sets reading_ns. Call it before anything is recorded. */
void trace_measure_clock(void);

/* See struct trace_recorder. A race between threads costs at most one record too many. */
enum trace_change trace_change_of(uint64_t subject, uint64_t digest);

/* Each of the two libraries defines these. */
uint64_t trace_host_now(void);
/* The domain under which a thread that is bound to `domain` counts while it is on this node. */
unsigned trace_host_domain(unsigned domain);

#endif
