/* The queue of prefetch requests: pages to fetch before a thread needs them. They come from read-ahead, from
 * plans and from the program's hints, and may be dropped. Pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_PREFETCH_H
#define OPENPOP_COHERENCE_PREFETCH_H

#include "node/coherence/table.h"

#define COHERENCE_PREFETCHES 2048
/* A request goes out in pieces, and only so many pages at a time, so that a fault does not wait long behind
 * it. */
#define COHERENCE_PIECE_PAGES 64
#define COHERENCE_MOST_BUSY_PAGES 512

struct coherence_prefetch_request {
    struct coherence_run run;
    enum coherence_right right;
    bool guess;      /* of read-ahead */
    bool descending; /* the last page is wanted first */
    bool complete;   /* ask again for pages that the owner leaves out of its answer */
};

/* Starts zeroed. */
struct coherence_prefetch_queue {
    unsigned first, count;
    uint64_t removed; /* in all */
    struct coherence_prefetch_request requests[COHERENCE_PREFETCHES];
};

/* Drops the request if the queue is full. The next coherence_protocol_retry takes it up. */
void coherence_prefetch_add(struct coherence_prefetch_queue *queue,
                            struct coherence_prefetch_request request);
void coherence_prefetch_remove_first(struct coherence_prefetch_queue *queue);
/* The pages that are wanted first. */
struct coherence_run coherence_prefetch_piece(const struct coherence_prefetch_request *request);

#endif
