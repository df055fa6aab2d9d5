/* Moves a job from TCP to RDMA, if every node can. For launchers, while they have one thread. */
#ifndef OPENPOP_RELAY_RDMA_H
#define OPENPOP_RELAY_RDMA_H

#include "common/job/launch.h"
#include "tools/mesh/mesh.h"

struct relay_rdma_text {
    char text[256];
};

enum relay_rdma_outcome {
    RELAY_RDMA_CONNECTED,
    RELAY_RDMA_REFUSED,   /* by some node; all of them know, and the sockets are as they were */
    RELAY_RDMA_TIMED_OUT, /* likewise, after a wait */
    RELAY_RDMA_BROKEN,    /* on this node, which cannot go on */
};

/* Whether this build and this machine may have RDMA. It loads nothing, and takes microseconds. */
bool relay_rdma_present(struct relay_rdma_text *why);

/* Whether this machine could be one of `node_count` nodes. `interface` may be NULL. `text` names the device
 * and its address, or says why not. The libraries stay loaded. */
bool relay_rdma_usable(unsigned node_count, const char *interface, struct relay_rdma_text *text);

/* Every node calls this, with the sockets from mesh_join. It wipes the secret. Once connected, the
 * sockets are closed and set to -1, a relay (relay/relay.h) runs, and `job` has its descriptors, which
 * outlive exec. Otherwise `why` says why not. */
enum relay_rdma_outcome relay_rdma_join(const struct mesh *mesh, int sockets[], const char *interface,
                                        struct job_launch *job, struct relay_rdma_text *why);

/* Formats `text`. Returns false, for a caller that fails with that reason. */
bool relay_rdma_say(struct relay_rdma_text *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
