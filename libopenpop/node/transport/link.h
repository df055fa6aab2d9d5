/* Messages between this node and each of the others: whole and reliable. There is a channel for each shard of
 * the page protocol, and messages keep their order only within one. Channel 0 also carries every other kind.
 * A send never blocks, so two nodes that send to each other cannot deadlock.
 * Unless said otherwise, a call needs its channel's lock. */
#ifndef OPENPOP_TRANSPORT_LINK_H
#define OPENPOP_TRANSPORT_LINK_H

#include "node/transport/stream.h"

/* The largest message: 4 MiB of pages and their header. */
#define TRANSPORT_LINK_MAX_MESSAGE ((4U << 20) + 4096)

struct transport_message {
    uint32_t from;
    uint32_t channel;
    uint32_t kind;
    size_t size;
    const void *body; /* aligned to 8 bytes; valid during the delivery */
};

struct transport_link_events {
    void (*deliver)(const struct transport_message *message);
    /* A connection has ended. Later sends on it are dropped. */
    void (*lost)(unsigned node);
    /* While channel 0 is served: its server needs that channel's lock too. */
    void (*include)(unsigned channel);
};

struct transport_link_traffic {
    uint64_t messages, writes, bytes;
    uint64_t reassembled; /* bytes that a stream with `peek` could not deliver in place */
};

/* Returns a descriptor that is readable while transport_link_serve has work. */
int transport_link_open(const struct transport_stream *over, const struct job_launch *job, unsigned channel,
                        const struct transport_link_events *events);
/* The body is `head` followed by `tail`. Both have been read when this returns. */
void transport_link_send_on(unsigned channel, unsigned to, uint32_t kind, const void *head, size_t head_size,
                            const void *tail, size_t tail_size);
/* Between these two, small messages for one node wait to go out in one write. Do not unlock in between. */
void transport_link_gather_on(unsigned channel);
void transport_link_flush_on(unsigned channel);
/* Between these two, the end of one message is kept back, so that it cannot be delivered yet. A long one must
 * have a tail. Do not unlock in between. */
void transport_link_withhold(unsigned channel);
void transport_link_let_go(unsigned channel);
/* With the locks of both channels: nothing that is sent to that node on `channel` from now on overtakes what
 * has been sent to it on channel 0. */
void transport_link_fence(unsigned channel, unsigned to);
/* Delivers what has arrived, and sends what was waiting for room. Does not block. */
void transport_link_serve(unsigned channel);

/* These two need no lock. */
bool transport_link_pending(unsigned channel);
struct transport_link_traffic transport_link_traffic(void);

/* The same for channel 0, whose lock is the progress lock. */

static inline void transport_link_send(unsigned to, uint32_t kind, const void *head, size_t head_size,
                                       const void *tail, size_t tail_size)
{
    transport_link_send_on(0, to, kind, head, head_size, tail, tail_size);
}

static inline void transport_link_gather(void)
{
    transport_link_gather_on(0);
}

static inline void transport_link_flush(void)
{
    transport_link_flush_on(0);
}

#endif
