/* Connects one node of a job to all the others, however they were started. Each node calls those with lower
 * numbers and answers those with higher ones. A connection that does not prove the secret (net/handshake.h)
 * neither joins nor holds up the others. For launchers: it needs libsodium. Any thread. */
#ifndef OPENPOP_NET_MESH_H
#define OPENPOP_NET_MESH_H

#include <sys/socket.h>

#include "net/handshake.h"

struct net_address {
    struct sockaddr_storage storage;
    socklen_t size;
};

struct net_mesh {
    unsigned node;
    unsigned node_count;                 /* SPAN_MAX_NODES at most */
    const struct net_address *addresses; /* by node; they all listen already */
    const struct net_secret *secret;
    int listener; /* this node's, from net_mesh_listen */
    unsigned timeout_ms;
    unsigned first_node; /* those below it take no part */
    /* By node, or NULL: descriptors that become readable when that node is gone, or -1. It may be the array
     * that net_mesh_join fills. */
    const int *lifelines;
    unsigned linger_ms; /* how long the others may still arrive after one is gone or refused */
};

struct net_mesh_error {
    uint32_t peer;
    char text[160];
};

/* Returns false if libsodium cannot start. */
bool net_mesh_new_secret(struct net_secret *secret);
void net_mesh_forget_secret(struct net_secret *secret);

/* 127.0.0.1, with the port left for net_mesh_listen to choose. */
struct net_address net_mesh_loopback(void);

/* Returns a listening socket and completes `address` with its port, or returns -1 and sets errno. */
int net_mesh_listen(struct net_address *address);

/* Fills `sockets`, by peer and with -1 for this node: blocking, close-on-exec and with TCP_NODELAY. On
 * failure it says why, and those that are not -1 stay open. Either way it closes the listener. */
bool net_mesh_join(const struct net_mesh *mesh, int sockets[], struct net_mesh_error *error);

#endif
