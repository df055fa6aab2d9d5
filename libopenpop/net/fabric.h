/* The one RDMA device of a relay, and its reliable connections to the other nodes. librdmacm and libibverbs
 * are loaded on demand. One thread. Nothing is released: the relay's exit does that. */
#ifndef OPENPOP_NET_FABRIC_H
#define OPENPOP_NET_FABRIC_H

#include "net/flow.h"
#include "net/rdma.h"

#define NET_FABRIC_KEY_SIZE 16

/* What this node and a peer told each other over their TCP connection. */
struct net_fabric_peer {
    struct net_address address;
    unsigned char own_key[NET_FABRIC_KEY_SIZE]; /* the peer must show this */
    unsigned char key[NET_FABRIC_KEY_SIZE];
};

enum net_fabric_state {
    NET_FABRIC_CONNECTING,
    NET_FABRIC_WHOLE,
    NET_FABRIC_FAILED,
};

struct net_fabric_completion {
    unsigned peer;
    enum net_flow_work work;
    uint32_t size;
    int status; /* 0 for success */
};

enum {
    NET_FABRIC_COMPLETIONS, /* readable after net_fabric_arm */
    NET_FABRIC_EVENTS,      /* of the connections */
    NET_FABRIC_DESCRIPTORS
};

/* Picks an address on a device: `address` if it has one, and only on `interface` unless that is NULL. Listens
 * there, and stores it with its port. `text` names the device, or says why there is none. */
bool net_fabric_listen(struct net_address *address, const char *interface, struct net_rdma_text *text);

/* Registers the slots, and calls the nodes with lower numbers. Opens each of `flows` before its connection is
 * made. The arrays are by peer, and must stay. */
enum net_fabric_state net_fabric_connect(struct net_rings *rings, const struct net_fabric_peer peers[],
                                         struct net_flow flows[], struct net_rdma_text *why);
/* Takes one of the NET_FABRIC_EVENTS, if there is any. Stops listening once all nodes are connected. */
enum net_fabric_state net_fabric_advance(struct net_rdma_text *why);
/* A node that is not connected yet. */
unsigned net_fabric_missing(void);

int net_fabric_descriptor(unsigned which);

/* These three return a negative number if the device has failed. */
int net_fabric_poll(struct net_fabric_completion completions[], int most);
/* Asks for a wake-up at the next arrival or error, and perhaps at the next send's completion. */
int net_fabric_arm(bool sends_too);
/* Call it when that descriptor is readable. */
int net_fabric_acknowledge(unsigned which);

const char *net_fabric_describe(int status);

#endif
