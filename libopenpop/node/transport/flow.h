/* The flow control of one RDMA link (job/fabric.h). A node writes only where the peer has consumed, and sends
 * a note only where the peer has a receive posted. Each note returns both kinds of credit; one is sent for
 * that alone when much has built up. Pure; one thread at a time. */
#ifndef OPENPOP_TRANSPORT_FLOW_H
#define OPENPOP_TRANSPORT_FLOW_H

#include "common/job/fabric.h"

/* Set `rings`; the rest starts zeroed. */
struct transport_flow {
    struct job_fabric_rings rings;
    struct job_fabric_note own;  /* the totals now */
    struct job_fabric_note told; /* in the last note to the peer */
    struct job_fabric_note peer; /* in the last note from it */
    uint32_t notes_sent;
    uint32_t requests, signalled, completed; /* work requests: so far, up to the last signalled, and done */
};

/* How many bytes the next post may carry. */
size_t transport_flow_room(const struct transport_flow *flow);
/* Adds bytes to a post, which starts zeroed. Unless they are pinned, they are copied to the staging ring. */
void transport_flow_put(struct transport_flow *flow, struct job_fabric_post *post, const char *bytes,
                        size_t size, bool is_pinned);
/* Completes a post with its note. One with pinned bytes is signalled. */
void transport_flow_seal(struct transport_flow *flow, struct job_fabric_post *post);
/* Whether a post without bytes must be made now, to return credit. */
bool transport_flow_owes(const struct transport_flow *flow);

/* False if the note cannot be true. */
bool transport_flow_take_note(struct transport_flow *flow, struct job_fabric_note note);

static inline size_t transport_flow_unread(const struct transport_flow *flow)
{
    return flow->peer.written - flow->own.consumed;
}

static inline const char *transport_flow_next(const struct transport_flow *flow)
{
    return flow->rings.incoming + (flow->own.consumed & (flow->rings.size - 1));
}

/* The peer can always write this much beyond what has been consumed. */
static inline size_t transport_flow_longest(const struct transport_flow *flow)
{
    return flow->rings.size - flow->rings.size / 4;
}

#endif
