/* What the link runs over: an ordered, reliable stream of bytes to each other node. No call blocks, and all
 * but `pending` need the hub's lock. */
#ifndef OPENPOP_NET_LINK_STREAM_H
#define OPENPOP_NET_LINK_STREAM_H

#include <sys/uio.h>

#include "net/link.h"

#define NET_STREAM_ENDED (-1)

struct net_stream {
    /* Returns a descriptor that is readable while `serve` has work. */
    int (*open)(const struct net_job *job);
    /* Returns how many bytes it took. A broken stream takes none, and `read` reports it. */
    size_t (*write)(unsigned node, struct iovec *parts, size_t count);
    /* Returns how many bytes it gave, perhaps 0, or once NET_STREAM_ENDED. */
    long (*read)(unsigned node, void *bytes, size_t size);
    /* Whether `serve` should tell when `write` can take more. */
    void (*await_room)(unsigned node, bool wanted);
    bool (*pending)(void);
    /* Calls net_link_writable and net_link_readable for the nodes that are ready. */
    void (*serve)(void);
};

extern const struct net_stream net_stream_tcp, net_stream_rdma;

/* net_link_open, over this stream. */
int net_link_open_over(const struct net_stream *over, const struct net_job *job,
                       const struct net_link_events *events);
/* These write once and read once. */
void net_link_writable(unsigned node);
void net_link_readable(unsigned node);

/* For a `write` that cannot read its parts. */
_Noreturn void net_link_refuse_unreadable(void);

#endif
