/* A process beside each node that owns its RDMA connections. The node cannot: the verbs libraries need libc,
 * whose data is shared memory there. The two meet in net/rings.h.
 *
 * The relay also holds the node's TCP connections. Over them the nodes agree on the transport, report
 * failures to the origin, and learn of one another's end. */
#ifndef OPENPOP_NET_RELAY_H
#define OPENPOP_NET_RELAY_H

#include "net/fabric.h"

struct net_relay {
    unsigned node, node_count;
    const int *sockets; /* by peer */
    int bell;           /* a socket to the node; it ends when the node does */
    int memory;         /* an empty memfd, for the rings */
    const char *interface;
    unsigned answer_ms;  /* how long other nodes may take to answer over TCP */
    unsigned connect_ms; /* and to connect over RDMA */
    struct net_rings *rings;
    struct net_flow flows[SPAN_MAX_NODES];
};

/* Whether this machine can take part. Listens as net_fabric_listen does, and says how much memory it may
 * lock. */
bool net_relay_prepare(const struct net_relay *relay, struct net_address *address, uint64_t *lockable,
                       struct net_rdma_text *text);

/* Connects to the other relays and sets the rings and flows. All nodes come to the same outcome. */
enum net_rdma_outcome net_relay_agree(struct net_relay *relay, struct net_rdma_text *why);

/* Returns once the node has ended, and what it wrote has been delivered. */
void net_relay_run(struct net_relay *relay);

#endif
