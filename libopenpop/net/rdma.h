/* Moves a job from TCP to RDMA, if every node can. For launchers, while they have one thread. */
#ifndef OPENPOP_NET_RDMA_H
#define OPENPOP_NET_RDMA_H

#include "net/job.h"
#include "net/mesh.h"

struct net_rdma_text {
    char text[256];
};

enum net_rdma_outcome {
    NET_RDMA_CONNECTED,
    NET_RDMA_REFUSED,   /* by some node; all of them know, and the sockets are as they were */
    NET_RDMA_TIMED_OUT, /* likewise, after a wait */
    NET_RDMA_BROKEN,    /* on this node, which cannot go on */
};

/* Whether this build and this machine may have RDMA. It loads nothing, and takes microseconds. */
bool net_rdma_present(struct net_rdma_text *why);

/* Whether this machine could be one of `node_count` nodes. `interface` may be NULL. `text` names the device
 * and its address, or says why not. The libraries stay loaded. */
bool net_rdma_usable(unsigned node_count, const char *interface, struct net_rdma_text *text);

/* Every node calls this, with the sockets from net_mesh_join. It wipes the secret. Once connected, the
 * sockets are closed and set to -1, a relay (net/relay.h) runs, and `job` has its descriptors, which outlive
 * exec. Otherwise `why` says why not. */
enum net_rdma_outcome net_rdma_join(const struct net_mesh *mesh, int sockets[], const char *interface,
                                    struct net_job *job, struct net_rdma_text *why);

/* Returns false. */
bool net_rdma_say(struct net_rdma_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
