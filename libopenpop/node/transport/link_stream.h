/* What the link runs over: an ordered, reliable stream of bytes to each other node. No call blocks, and all
 * but `pending` need the hub's lock. */
#ifndef OPENPOP_TRANSPORT_LINK_STREAM_H
#define OPENPOP_TRANSPORT_LINK_STREAM_H

#include <sys/uio.h>

#include "node/transport/link.h"

#define TRANSPORT_STREAM_ENDED (-1)

struct transport_stream {
    /* Returns a descriptor that is readable while `serve` has work. */
    int (*open)(const struct job_launch *job);
    /* Returns how many bytes it took. A broken stream takes none, and `read` reports it. */
    size_t (*write)(unsigned node, struct iovec *parts, size_t count);
    /* Returns how many bytes it gave, perhaps 0, or once TRANSPORT_STREAM_ENDED. */
    long (*read)(unsigned node, void *bytes, size_t size);
    /* Whether `serve` should tell when `write` can take more. */
    void (*await_room)(unsigned node, bool wanted);
    bool (*pending)(void);
    /* Calls transport_link_writable and transport_link_readable for the nodes that are ready. */
    void (*serve)(void);
};

extern const struct transport_stream transport_stream_tcp, transport_stream_rdma;

/* transport_link_open, over this stream. */
int transport_link_open_over(const struct transport_stream *over, const struct job_launch *job,
                             const struct transport_link_events *events);
/* These write once and read once. */
void transport_link_writable(unsigned node);
void transport_link_readable(unsigned node);

/* For a `write` that cannot read its parts. */
_Noreturn void transport_link_refuse_unreadable(void);

#endif
