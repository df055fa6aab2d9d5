/* Connects one node of a job to all the others, however they were started. Each node calls those with lower
 * numbers and answers those with higher ones. A connection that does not prove the secret
 * (launch/handshake.h) neither joins nor holds up the others. For launchers: it needs libsodium. Any thread.
 */
#ifndef OPENPOP_LAUNCH_MESH_H
#define OPENPOP_LAUNCH_MESH_H

#include <sys/socket.h>

#include "tools/launch/handshake.h"

struct launch_address {
    struct sockaddr_storage storage;
    socklen_t size;
};

struct launch_mesh {
    unsigned node;
    unsigned node_count;                    /* JOB_MAX_NODES at most */
    const struct launch_address *addresses; /* by node; they all listen already */
    const struct launch_secret *secret;
    int listener; /* this node's, from launch_mesh_listen */
    unsigned timeout_ms;
    unsigned first_node; /* those below it take no part */
    /* By node, or NULL: descriptors that become readable when that node is gone, or -1. It may be the array
     * that launch_mesh_join fills. */
    const int *lifelines;
    unsigned linger_ms; /* how long the others may still arrive after one is gone or refused */
};

struct launch_mesh_error {
    uint32_t peer;
    char text[160];
};

/* Returns false if libsodium cannot start. */
bool launch_mesh_new_secret(struct launch_secret *secret);
void launch_mesh_forget_secret(struct launch_secret *secret);

/* 127.0.0.1, with the port left for launch_mesh_listen to choose. */
struct launch_address launch_mesh_loopback(void);

/* Returns a listening socket and completes `address` with its port, or returns -1 and sets errno. */
int launch_mesh_listen(struct launch_address *address);

/* Fills `sockets`, by peer and with -1 for this node: blocking, close-on-exec and with TCP_NODELAY. On
 * failure it says why, and those that are not -1 stay open. Either way it closes the listener. */
bool launch_mesh_join(const struct launch_mesh *mesh, int sockets[], struct launch_mesh_error *error);

#endif
