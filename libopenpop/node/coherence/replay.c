#include "node/coherence/replay.h"

#include "common/base/compiler.h"
#include "node/coherence/pages.h"
#include "node/coherence/shard.h"
#include "node/transport/model.h"

enum {
    /* A shard's queue is finite, and other threads use it too. So a thread has two batches there at most. */
    BATCH = 128,
    /* An owner may answer a request in parts. */
    MOST_PASSES = 3
};

/* Each of its requests lies in one block. */
struct batch {
    unsigned count;
    struct coherence_prefetch_request requests[BATCH];
};

struct reader {
    const struct coherence_plan *plan;
    struct coherence_plan_cursor cursor;
    struct coherence_prefetch_request rest;
};

static bool read_request(struct reader *reader, struct coherence_prefetch_request *request)
{
    struct coherence_run *rest = &reader->rest.run;
    if (rest->first == rest->end &&
        !coherence_plan_next(reader->plan, &reader->cursor, rest, &reader->rest.right))
        return false;
    *request = reader->rest;
    request->complete = true;
    rest->first = request->run.end =
        BASE_MIN(rest->end, coherence_table_block(&coherence_table, rest->first).end);
    return true;
}

static void send_batch(struct reader *reader, struct batch *batch)
{
    unsigned shards = 0;
    for (batch->count = 0; batch->count < BATCH && read_request(reader, &batch->requests[batch->count]);) {
        struct coherence_run run = batch->requests[batch->count++].run;
        coherence_pages_expect(run);
        shards |= 1U << coherence_table_shard(&coherence_table, run.first);
    }
    for (; shards; shards &= shards - 1) {
        struct coherence_shard *shard = &coherence_shards[__builtin_ctz(shards)];
        coherence_shard_lock(shard);
        for (unsigned i = 0; i < batch->count; i++)
            if (coherence_shard_of(batch->requests[i].run.first) == shard)
                coherence_shard_add_prefetch(shard, batch->requests[i]);
        coherence_shard_send_prefetches(shard);
        coherence_shard_unlock(shard);
    }
}

/* Returns whether the thread had to wait. */
static bool await_request(struct coherence_access *access, const struct coherence_prefetch_request *request)
{
    uint64_t page = request->run.end - 1;
    struct coherence_shard *shard = coherence_shard_of(page);
    coherence_shard_lock(shard);
    uint32_t seen = atomic_load_explicit(&access->event, memory_order_relaxed);
    bool over = coherence_protocol_await(&shard->protocol, access, page, request->right);
    coherence_shard_unlock(shard);
    if (!over)
        transport_progress_await_signal_on(shard->protocol.shard, &access->event, seen);
    return !over;
}

uint64_t coherence_replay(const struct coherence_plan *plan, struct coherence_access *access)
{
    if (!plan->phase.due)
        return 0;
    uint64_t began = transport_now_ns();
    const struct reader start = {.plan = plan, .cursor = coherence_plan_due(plan)};
    struct reader reader = start;
    struct batch batch;
    struct coherence_prefetch_request last = {0};
    bool waited = false;
    do {
        send_batch(&reader, &batch);
        if (last.right)
            waited |= await_request(access, &last);
        last = batch.count ? batch.requests[batch.count - 1] : last;
    } while (batch.count);
    /* The last request usually ends last, but not if several nodes or shards answer. */
    for (unsigned pass = 0, again = last.right; again && pass < MOST_PASSES; pass++) {
        again = false;
        for (reader = start; read_request(&reader, &last); waited |= again)
            again |= await_request(access, &last);
    }
    return waited ? BASE_MAX(transport_now_ns() - began, 1) : 0;
}
