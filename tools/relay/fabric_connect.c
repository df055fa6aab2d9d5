/* Each node connects to those with lower numbers. Both ends send a random key that they got over their
 * authenticated TCP connection. Any other request is rejected at once, and leaves nothing behind. */
#include "tools/relay/verbs.h"

#include <sodium.h>
#include <string.h>

#define RESOLVE_MS 10000
/* The most that the three bits hold. */
#define RETRIES 7

/* The private data of a request, and of its answer. */
struct credentials {
    uint32_t node;
    unsigned char key[RELAY_FABRIC_KEY_SIZE];
};

static struct job_rings *rings;
static const struct relay_fabric_peer *peers;
static struct relay_flow *flows;
static bool connected[JOB_MAX_NODES];

/* Returns the peer whose credentials the event holds, or the node count. */
static unsigned authenticated_peer(const struct rdma_cm_event *event)
{
    struct credentials credentials;
    unsigned count = rings->shape.node_count;
    if (!event->param.conn.private_data || event->param.conn.private_data_len < sizeof credentials)
        return count;
    memcpy(&credentials, event->param.conn.private_data, sizeof credentials);
    bool valid = credentials.node < count && credentials.node != rings->shape.node &&
                 sodium_memcmp(credentials.key, peers[credentials.node].own_key, sizeof credentials.key) == 0;
    return valid ? credentials.node : count;
}

/* `step` is rdma_connect or rdma_accept. Returns 0 or an errno. */
static int send_credentials(unsigned peer, int (*step)(struct rdma_cm_id *, struct rdma_conn_param *))
{
    struct credentials credentials = {.node = rings->shape.node};
    memcpy(credentials.key, peers[peer].key, sizeof credentials.key);
    /* Credits keep a receive posted, so a missing one is an error and is not retried. */
    struct rdma_conn_param parameters = {.private_data = &credentials,
                                         .private_data_len = sizeof credentials,
                                         .retry_count = RETRIES,
                                         .rnr_retry_count = 0};
    if (relay_verbs.connections[peer]->verbs != relay_verbs.device)
        return EXDEV;
    int error = relay_verbs_open_flow(rings, peer, &flows[peer]);
    return error || step(relay_verbs.connections[peer], &parameters) == 0 ? error : errno;
}

static enum relay_fabric_state fail(struct relay_rdma_text *why, unsigned peer, const char *cause)
{
    relay_rdma_say(why, "the connection to node %u cannot be made: %s", peer, cause);
    return RELAY_FABRIC_FAILED;
}

enum relay_fabric_state relay_fabric_connect(struct job_rings *given_rings,
                                             const struct relay_fabric_peer given_peers[],
                                             struct relay_flow given_flows[], struct relay_rdma_text *why)
{
    rings = given_rings;
    peers = given_peers;
    flows = given_flows;
    connected[rings->shape.node] = true;
    if (!relay_verbs_open_queues(rings, why))
        return RELAY_FABRIC_FAILED;
    for (unsigned peer = 0; peer < rings->shape.node; peer++) {
        /* From the listener's address, so that every connection is on its device. */
        struct rdma_addr ends = {.src_storage = relay_verbs.listener->route.addr.src_storage,
                                 .dst_storage = peers[peer].address.storage};
        ends.src_sin.sin_port = 0; /* IPv6 has it in the same place */
        struct rdma_cm_id **id = &relay_verbs.connections[peer];
        if (relay_verbs.rdma_create_id(relay_verbs.events, id, NULL, RDMA_PS_TCP) != 0 ||
            relay_verbs.rdma_resolve_addr(*id, &ends.src_addr, &ends.dst_addr, RESOLVE_MS) != 0)
            return fail(why, peer, strerror(errno));
    }
    return RELAY_FABRIC_CONNECTING;
}

unsigned relay_fabric_missing(void)
{
    unsigned peer = 0;
    while (peer < rings->shape.node_count && connected[peer])
        peer++;
    return peer;
}

/* Returns the node count for an unknown peer. */
static unsigned peer_of(const struct rdma_cm_event *event)
{
    unsigned count = rings->shape.node_count, peer = 0;
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        peer = authenticated_peer(event);
        return peer > rings->shape.node && peer < count && !relay_verbs.connections[peer] ? peer : count;
    }
    while (peer < count && relay_verbs.connections[peer] != event->id)
        peer++;
    return peer;
}

/* Returns why the connection has failed, or NULL. */
static const char *handle_event(unsigned peer, const struct rdma_cm_event *event)
{
    int error = 0;
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        error = relay_verbs.rdma_resolve_route(event->id, RESOLVE_MS) == 0 ? 0 : errno;
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        error = send_credentials(peer, relay_verbs.rdma_connect);
        break;
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        relay_verbs.connections[peer] = event->id;
        error = send_credentials(peer, relay_verbs.rdma_accept);
        break;
    case RDMA_CM_EVENT_ESTABLISHED:
        if (peer < rings->shape.node && authenticated_peer(event) != peer)
            return "a stranger answered";
        connected[peer] = true;
        break;
    default:
        return relay_verbs.rdma_event_str(event->event);
    }
    return error ? strerror(error) : NULL;
}

enum relay_fabric_state relay_fabric_advance(struct relay_rdma_text *why)
{
    struct rdma_cm_event *event;
    if (relay_verbs.rdma_get_cm_event(relay_verbs.events, &event) != 0)
        return errno == EAGAIN ? RELAY_FABRIC_CONNECTING : fail(why, relay_fabric_missing(), strerror(errno));
    unsigned count = rings->shape.node_count, peer = peer_of(event);
    const char *cause = peer < count ? handle_event(peer, event) : NULL;
    struct rdma_cm_id *rejected =
        peer == count && event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->id : NULL;
    relay_verbs.rdma_ack_cm_event(event);
    if (rejected) {
        relay_verbs.rdma_reject(rejected, NULL, 0);
        relay_verbs.rdma_destroy_id(rejected);
    }
    if (cause)
        return fail(why, peer, cause);
    if (relay_fabric_missing() < count)
        return RELAY_FABRIC_CONNECTING;
    relay_verbs.rdma_destroy_id(relay_verbs.listener);
    relay_verbs.listener = NULL;
    return RELAY_FABRIC_CONNECTED;
}
