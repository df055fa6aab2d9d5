/* A node's one RDMA device, and its links to the other nodes (job/fabric.h). librdmacm and libibverbs are
 * loaded on demand. One thread. Nothing is released: closing their descriptors does that. */
#ifndef OPENPOP_FABRIC_CONNECT_H
#define OPENPOP_FABRIC_CONNECT_H

#include "tools/fabric/probe.h"
#include "tools/fabric/shape.h"
#include "tools/mesh/address.h"

#define FABRIC_KEY_SIZE 16

/* What this node and a peer told each other over their TCP connection. */
struct fabric_peer {
    struct mesh_address address;
    unsigned char own_key[FABRIC_KEY_SIZE]; /* the peer must show this */
    unsigned char key[FABRIC_KEY_SIZE];
};

enum fabric_state {
    FABRIC_CONNECTING,
    FABRIC_CONNECTED,
    FABRIC_FAILED,
};

/* Whether this machine can take part, and how much memory it may lock for that. Then it picks an address on a
 * device: `address` if it has one, and only on `interface` unless that is NULL. It listens there, and stores
 * the address with its port. `text` names the device, or says why there is none. */
bool fabric_listen(const struct fabric_shape *shape, struct mesh_address *address, const char *interface,
                   uint64_t *lockable, struct job_fabric_text *text);

/* Makes the rings, and connects to the nodes with lower numbers. `peers` must stay. */
enum fabric_state fabric_connect(const struct fabric_shape *shape, const struct fabric_peer peers[],
                                 struct job_fabric_text *why);
/* Readable while fabric_advance has work. */
int fabric_events(void);
/* Takes one event, if there is any. Stops listening once all nodes are connected. */
enum fabric_state fabric_advance(struct job_fabric_text *why);
/* A node that is not connected yet. */
unsigned fabric_missing(void);

#endif
