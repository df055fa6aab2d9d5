/* Messages between this node and each of the others: whole, reliable, and in order for each pair.
 * A send never blocks, so two nodes that send to each other cannot deadlock.
 * All calls but transport_link_pending need the progress lock. */
#ifndef OPENPOP_TRANSPORT_LINK_H
#define OPENPOP_TRANSPORT_LINK_H

#include "node/transport/stream.h"

/* The largest message: 4 MiB of pages and their header. */
#define TRANSPORT_LINK_MAX_MESSAGE ((4U << 20) + 4096)

struct transport_message {
    uint32_t from;
    uint32_t kind;
    size_t size;
    const void *body; /* aligned to 8 bytes; valid during the delivery */
};

struct transport_link_events {
    void (*deliver)(const struct transport_message *message);
    /* The connection has ended. Called once; later sends to that node are dropped. */
    void (*lost)(unsigned node);
};

struct transport_link_traffic {
    uint64_t messages, bytes;
};

/* Returns a descriptor that is readable while transport_link_serve has work. */
int transport_link_open(const struct transport_stream *over, const struct job_launch *job,
                        const struct transport_link_events *events);
/* The body is `head` followed by `tail`. Both have been read when this returns. */
void transport_link_send(unsigned to, uint32_t kind, const void *head, size_t head_size, const void *tail,
                         size_t tail_size);
/* Between these two, small messages for one node wait to go out in one write. Do not unlock in between. */
void transport_link_gather(void);
void transport_link_flush(void);
bool transport_link_pending(void);
/* Delivers what has arrived, and sends what was waiting for room. Does not block. */
void transport_link_serve(void);
struct transport_link_traffic transport_link_traffic(void);

#endif
