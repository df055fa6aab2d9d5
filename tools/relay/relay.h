/* A process beside each node that owns its RDMA connections. The node cannot: the verbs libraries need libc,
 * whose data is shared memory there. The two meet in job/rings.h.
 *
 * The relay also holds the node's TCP connections. Over them the nodes agree on the transport, report
 * failures to the origin, and learn of one another's end. */
#ifndef OPENPOP_RELAY_RELAY_H
#define OPENPOP_RELAY_RELAY_H

#include "tools/relay/fabric.h"

struct relay {
    unsigned node, node_count;
    const int *sockets; /* by peer */
    int wake_socket;    /* a socket to the node; it ends when the node does */
    int memory;         /* an empty memfd, for the rings */
    const char *interface;
    unsigned answer_ms;  /* how long other nodes may take to answer over TCP */
    unsigned connect_ms; /* and to connect over RDMA */
    struct job_rings *rings;
    struct relay_flow flows[JOB_MAX_NODES];
};

/* Whether this machine can take part. Listens as relay_fabric_listen does, and says how much memory it may
 * lock. */
bool relay_prepare(const struct relay *relay, struct mesh_address *address, uint64_t *lockable,
                   struct relay_rdma_text *text);

/* Connects to the other relays and sets the rings and flows. All nodes come to the same outcome. */
enum relay_rdma_outcome relay_agree(struct relay *relay, struct relay_rdma_text *why);

/* Returns once the node has ended, and what it wrote has been delivered. */
void relay_run(struct relay *relay);

#endif
