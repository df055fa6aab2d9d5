/* The relay's end of one peer's rings (job/rings.h): which slots to post, and when. It makes no system call.
 *
 * A slot is sent only into a receive that the peer is known to have posted. Every slot tells how many have
 * been. The last such credit is kept for an empty slot that returns half a ring or more, so the two sides are
 * never both without one. The side that connected sends first, as iWARP demands. */
#ifndef OPENPOP_RELAY_FLOW_H
#define OPENPOP_RELAY_FLOW_H

#include "common/job/rings.h"

enum relay_flow_work {
    RELAY_FLOW_RECEIVE,
    RELAY_FLOW_SEND,
    RELAY_FLOW_GRANT, /* the send of an empty slot */
};

/* Returns 0 or an errno. Receives complete in order, and so do sends. */
typedef int relay_flow_post(unsigned peer, enum relay_flow_work work, void *bytes, uint32_t size);

struct relay_flow {
    struct job_rings *rings;
    unsigned peer;
    relay_flow_post *post;
    uint32_t receives;  /* posted */
    uint32_t sends;     /* posted, of the node's slots */
    uint32_t spent;     /* those and the grants */
    uint32_t allowance; /* the peer's latest */
    bool granting;      /* the empty slot is in use */
    int error;          /* the first errno; nothing is posted after it */
};

/* Posts the first receives. Call it before the connection is made. */
struct relay_flow relay_flow_open(struct job_rings *rings, unsigned peer, relay_flow_post *post);

/* Posts all that may be posted. Returns whether there was any. */
bool relay_flow_advance(struct relay_flow *flow);

/* Takes a successful completion. Returns whether the node must be woken. A malformed slot sets EPROTO. */
bool relay_flow_complete(struct relay_flow *flow, enum relay_flow_work work, uint32_t size);

/* Whether the completion of a send should wake the relay. Otherwise only arrivals and the node need to. */
bool relay_flow_awaits_sends(const struct relay_flow *flow);

/* Whether the peer has acknowledged all that was posted. */
bool relay_flow_is_idle(const struct relay_flow *flow);

/* The largest rings whose slots and queues fit in `lockable` bytes. False if none do. */
bool relay_flow_fit(struct job_rings_shape *shape, uint64_t lockable);
/* The least that fits. */
uint64_t relay_flow_least_memory(unsigned node_count);

#endif
