/* The one RDMA device of a relay, and its reliable connections to the other nodes. librdmacm and libibverbs
 * are loaded on demand. One thread. Nothing is released: the relay's exit does that. */
#ifndef OPENPOP_RELAY_FABRIC_H
#define OPENPOP_RELAY_FABRIC_H

#include "tools/relay/flow.h"
#include "tools/relay/rdma.h"

#define RELAY_FABRIC_KEY_SIZE 16

/* What this node and a peer told each other over their TCP connection. */
struct relay_fabric_peer {
    struct mesh_address address;
    unsigned char own_key[RELAY_FABRIC_KEY_SIZE]; /* the peer must show this */
    unsigned char key[RELAY_FABRIC_KEY_SIZE];
};

enum relay_fabric_state {
    RELAY_FABRIC_CONNECTING,
    RELAY_FABRIC_CONNECTED,
    RELAY_FABRIC_FAILED,
};

struct relay_fabric_completion {
    unsigned peer;
    enum relay_flow_work work;
    uint32_t size;
    int status; /* 0 for success */
};

enum {
    RELAY_FABRIC_COMPLETIONS, /* readable after relay_fabric_arm */
    RELAY_FABRIC_EVENTS,      /* of the connections */
    RELAY_FABRIC_DESCRIPTORS
};

/* Picks an address on a device: `address` if it has one, and only on `interface` unless that is NULL. Listens
 * there, and stores it with its port. `text` names the device, or says why there is none. */
bool relay_fabric_listen(struct mesh_address *address, const char *interface, struct relay_rdma_text *text);

/* Registers the slots, and connects to the nodes with lower numbers. Opens each of `flows` before its
 * connection is made. The arrays are by peer, and must stay. */
enum relay_fabric_state relay_fabric_connect(struct job_rings *rings, const struct relay_fabric_peer peers[],
                                             struct relay_flow flows[], struct relay_rdma_text *why);
/* Takes one of the RELAY_FABRIC_EVENTS, if there is any. Stops listening once all nodes are connected. */
enum relay_fabric_state relay_fabric_advance(struct relay_rdma_text *why);
/* A node that is not connected yet. */
unsigned relay_fabric_missing(void);

int relay_fabric_descriptor(unsigned which);

/* These three return a negative number if the device has failed. */
int relay_fabric_poll(struct relay_fabric_completion completions[], int most);
/* Asks for a wake-up at the next arrival or error, and perhaps at the next send's completion. */
int relay_fabric_arm(bool sends_too);
/* Call it when that descriptor is readable. */
int relay_fabric_acknowledge(unsigned which);

const char *relay_fabric_describe(int status);

#endif
