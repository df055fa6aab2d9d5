/* Connects one node of a job to all the others, however they were started. Each node calls those with lower
 * numbers and answers those with higher ones. A connection that does not prove the secret (handshake.h) is
 * dropped, and does not delay the others. Any thread. */
#ifndef OPENPOP_MESH_MESH_H
#define OPENPOP_MESH_MESH_H

#include "tools/mesh/address.h"
#include "tools/mesh/handshake.h"

struct mesh {
    unsigned node;
    unsigned node_count;                  /* JOB_MAX_NODES at most */
    const struct mesh_address *addresses; /* by node; they all listen already */
    const struct mesh_secret *secret;
    int listener; /* this node's, from mesh_listen */
    unsigned timeout_ms;
    unsigned first_node; /* those below it take no part */
    /* By node, or NULL: descriptors that become readable when that node is gone, or -1. It may be the array
     * that mesh_join fills. */
    const int *liveness;
    unsigned extra_channels; /* connections for each pair beyond one; JOB_MAX_NODES bounds a node's total */
    unsigned linger_ms;      /* how long the others may still arrive after one is gone or refused */
};

struct mesh_error {
    uint32_t peer;
    char text[160];
};

/* Returns false if libsodium cannot start. */
bool mesh_new_secret(struct mesh_secret *secret);
void mesh_forget_secret(struct mesh_secret *secret);

/* Returns a listening socket and completes `address` with its port, or returns -1 and sets errno. */
int mesh_listen(struct mesh_address *address);

/* Fills `sockets`, at channel * node_count + peer and with -1 for this node: blocking, close-on-exec and with
 * TCP_NODELAY. On failure it says why, and those that are not -1 stay open. Either way it closes the
 * listener. */
bool mesh_join(const struct mesh *mesh, int sockets[], struct mesh_error *error);

#endif
