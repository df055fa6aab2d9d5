/* What the link runs over: an ordered, reliable stream of bytes to each other node, on each channel. No call
 * waits for another node's threads, and all but `pending` need the channel's lock. */
#ifndef OPENPOP_TRANSPORT_STREAM_H
#define OPENPOP_TRANSPORT_STREAM_H

#include <sys/uio.h>

#include "common/job/launch.h"

#define TRANSPORT_STREAM_ENDED (-1)
/* The fatal message of a `write` that cannot read its parts. */
#define TRANSPORT_UNREADABLE "a page cannot be read for another node: was a mapped file cut short?"

/* Reads from, or writes to, that node's stream once. */
typedef void transport_stream_ready(unsigned channel, unsigned node);

/* What has arrived from a node and is not consumed yet. */
struct transport_view {
    const char *bytes;
    size_t size;
    size_t longest; /* so many bytes can arrive while none is consumed */
    bool has_ended;
};

struct transport_stream {
    /* Returns a descriptor that is readable while `serve` has work. */
    int (*open)(const struct job_launch *job, unsigned channel);
    /* Returns how many bytes it took. A broken stream takes none, and `read` reports it. */
    size_t (*write)(unsigned channel, unsigned node, struct iovec *parts, size_t count);
    /* Returns how many bytes it gave, perhaps 0, or once TRANSPORT_STREAM_ENDED. */
    long (*read)(unsigned channel, unsigned node, void *bytes, size_t size);
    /* In place of `read`, for a stream whose bytes can be used where they arrive. It reports a node as
     * readable only when more have come. */
    struct transport_view (*peek)(unsigned channel, unsigned node);
    void (*consume)(unsigned channel, unsigned node, size_t size);
    /* Sets whether `serve` reports that `write` can take more. */
    void (*await_room)(unsigned channel, unsigned node, bool wanted);
    /* Whether `serve` has work. */
    bool (*pending)(unsigned channel);
    /* Calls back for each node that is ready. */
    void (*serve)(unsigned channel, transport_stream_ready *readable, transport_stream_ready *writable);
};

extern const struct transport_stream transport_stream_tcp, transport_stream_rdma;

#endif
