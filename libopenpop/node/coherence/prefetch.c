#include "node/coherence/prefetch.h"

#include "common/base/compiler.h"

void coherence_prefetch_add(struct coherence_prefetch_queue *queue, struct coherence_prefetch_request request)
{
    if (request.run.first >= request.run.end)
        return;
    struct coherence_prefetch_request *last =
        &queue->requests[(queue->first + queue->count - 1) % COHERENCE_PREFETCHES];
    if (queue->count && last->complete && request.complete && last->right == request.right &&
        last->run.end == request.run.first)
        last->run.end = request.run.end;
    else if (queue->count < COHERENCE_PREFETCHES)
        queue->requests[(queue->first + queue->count++) % COHERENCE_PREFETCHES] = request;
}

void coherence_prefetch_remove_first(struct coherence_prefetch_queue *queue)
{
    queue->removed++;
    queue->first = --queue->count ? (queue->first + 1) % COHERENCE_PREFETCHES : 0;
}

struct coherence_run coherence_prefetch_piece(const struct coherence_prefetch_request *request)
{
    struct coherence_run run = request->run;
    uint64_t size = BASE_MIN(run.end - run.first, COHERENCE_PIECE_PAGES);
    return request->descending ? (struct coherence_run){run.end - size, run.end}
                               : (struct coherence_run){run.first, run.first + size};
}
