/* Runs the page protocol's shards on real pages and real connections. Each has its own channel, and so its
 * own lock and service thread (transport/progress.h). Unless said otherwise, a call needs its shard's lock.
 */
#ifndef OPENPOP_COHERENCE_SHARD_H
#define OPENPOP_COHERENCE_SHARD_H

#include "common/arch/cpu.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/state.h"
#include "node/transport/progress.h"

struct coherence_shard {
    _Alignas(ARCH_CACHE_LINE) struct coherence_protocol protocol;
    unsigned channel; /* on which it sends: its own, except in the two calls for loans */
    bool draining;    /* a pause waits for its answers */
    _Atomic uint64_t faults, fault_ns, pages_in, new_pages, pages_out, prefetched;
    struct freestanding_lock inbox_lock;
    struct coherence_prefetch_queue inbox; /* from other shards */
};

/* As many as there are channels. */
extern struct coherence_shard *coherence_shards;
/* In one message. */
extern uint64_t coherence_shard_most_pages;

void coherence_shard_open(const struct job_launch *job);

/* Needs no lock. */
static inline struct coherence_shard *coherence_shard_of(uint64_t page)
{
    return &coherence_shards[coherence_table_shard(&coherence_table, page)];
}

static inline void coherence_shard_lock(const struct coherence_shard *shard)
{
    transport_progress_lock_channel(shard->protocol.shard);
}

static inline void coherence_shard_unlock(const struct coherence_shard *shard)
{
    transport_progress_unlock_channel(shard->protocol.shard);
}

/* Must follow every call into the protocol. */
void coherence_shard_follow_up(struct coherence_shard *shard, uint64_t now);
/* Queues those pages of the request that are shared. They may belong to any shard. */
void coherence_shard_add_prefetch(struct coherence_shard *shard, struct coherence_prefetch_request request);
void coherence_shard_send_prefetches(struct coherence_shard *shard);

/* The rest are for the holder of the progress lock, and have it include the locks that they need. */

/* For the protocol's calls that take any run. */
struct coherence_protocol *coherence_whole_node(void);
/* See loan.h. Their messages go on channel 0, ahead of the caller's next there. */
void coherence_lend(unsigned node, uint64_t page, enum coherence_right right);
void coherence_end_loan(uint64_t page);
/* Stops this node from asking for pages, and calls `quiet`, with the progress lock, once it awaits no answer.
 */
void coherence_pause(void (*quiet)(void));
void coherence_resume(void);

#endif
