/* Each node connects to those with lower numbers. Both ends send a random key that they got over their
 * authenticated TCP connection. Any other request is rejected at once, and leaves nothing behind. */
#include "tools/fabric/connect.h"

#include <sodium.h>
#include <string.h>

#include "tools/fabric/queues.h"
#include "tools/fabric/verbs.h"

#define RESOLVE_MS 10000
/* The most that the three bits hold. */
#define RETRIES 7

/* The private data of a request, and of its answer. InfiniBand leaves a request 56 bytes. */
struct credentials {
    uint32_t node, channel;
    unsigned char key[FABRIC_KEY_SIZE];
    struct fabric_target target;
};

static struct fabric_shape shape;
static const struct fabric_peer *peers;
static unsigned established;

/* Links are numbered as in struct fabric_verbs. */
static unsigned peer_of(const struct fabric_link *link)
{
    return (unsigned)(link - fabric_verbs.links) % shape.node_count;
}

/* Returns the link that the event's credentials are good for, or NULL. */
static struct fabric_link *authenticate(const struct rdma_cm_event *event, struct fabric_target *target)
{
    struct credentials credentials;
    if (!event->param.conn.private_data || event->param.conn.private_data_len < sizeof credentials)
        return NULL;
    memcpy(&credentials, event->param.conn.private_data, sizeof credentials);
    *target = credentials.target;
    bool valid = credentials.node < shape.node_count && credentials.node != shape.node &&
                 credentials.channel < shape.channel_count &&
                 sodium_memcmp(credentials.key, peers[credentials.node].own_key, sizeof credentials.key) == 0;
    return valid ? &fabric_verbs.links[credentials.channel * shape.node_count + credentials.node] : NULL;
}

/* `step` is rdma_connect or rdma_accept. Returns 0 or an errno. */
static int send_credentials(struct fabric_link *link,
                            int (*step)(struct rdma_cm_id *, struct rdma_conn_param *))
{
    struct credentials credentials = {.node = shape.node,
                                      .channel = (unsigned)(link - fabric_verbs.links) / shape.node_count};
    memcpy(credentials.key, peers[peer_of(link)].key, sizeof credentials.key);
    /* Credits keep a receive posted, so a missing one is an error and is not retried. */
    struct rdma_conn_param parameters = {.private_data = &credentials,
                                         .private_data_len = sizeof credentials,
                                         .retry_count = RETRIES,
                                         .rnr_retry_count = 0};
    if (link->id->verbs != fabric_verbs.device)
        return EXDEV;
    int error = fabric_queues_open_link(credentials.channel, peer_of(link), &credentials.target);
    return error || step(link->id, &parameters) == 0 ? error : errno;
}

static enum fabric_state fail(struct job_fabric_text *why, unsigned peer, const char *cause)
{
    fabric_say(why, "the connection to node %u cannot be made: %s", peer, cause);
    return FABRIC_FAILED;
}

static bool call(struct fabric_link *link)
{
    /* From the listener's address, so that every connection is on its device. */
    struct rdma_addr ends = {.src_storage = fabric_verbs.listener->route.addr.src_storage,
                             .dst_storage = peers[peer_of(link)].address.storage};
    ends.src_sin.sin_port = 0; /* IPv6 has it in the same place */
    return fabric_verbs.rdma_create_id(fabric_verbs.events, &link->id, link, RDMA_PS_TCP) == 0 &&
           fabric_verbs.rdma_resolve_addr(link->id, &ends.src_addr, &ends.dst_addr, RESOLVE_MS) == 0;
}

enum fabric_state fabric_connect(const struct fabric_shape *given_shape,
                                 const struct fabric_peer given_peers[], struct job_fabric_text *why)
{
    shape = *given_shape;
    peers = given_peers;
    if (!fabric_queues_open(&shape, why))
        return FABRIC_FAILED;
    for (unsigned i = 0; i < shape.channel_count * shape.node_count; i++) {
        struct fabric_link *link = &fabric_verbs.links[i];
        if (peer_of(link) < shape.node && !call(link))
            return fail(why, peer_of(link), strerror(errno));
    }
    return FABRIC_CONNECTING;
}

int fabric_events(void)
{
    return fabric_verbs.events->fd;
}

unsigned fabric_missing(void)
{
    for (unsigned i = 0; i < shape.channel_count * shape.node_count; i++) {
        const struct fabric_link *link = &fabric_verbs.links[i];
        if (!link->is_established && peer_of(link) != shape.node)
            return peer_of(link);
    }
    return shape.node_count;
}

/* The link that the event is for, or NULL. A request that is in order takes its link. */
static struct fabric_link *link_of(const struct rdma_cm_event *event)
{
    if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
        return event->id->context;
    struct fabric_target target;
    struct fabric_link *link = authenticate(event, &target);
    if (!link || peer_of(link) < shape.node || link->id)
        return NULL;
    link->id = event->id;
    link->id->context = link;
    link->target = target;
    return link;
}

/* Returns why the connection has failed, or NULL. */
static const char *handle_event(struct fabric_link *link, const struct rdma_cm_event *event)
{
    int error = 0;
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        error = fabric_verbs.rdma_resolve_route(event->id, RESOLVE_MS) == 0 ? 0 : errno;
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        error = send_credentials(link, fabric_verbs.rdma_connect);
        break;
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        error = send_credentials(link, fabric_verbs.rdma_accept);
        break;
    case RDMA_CM_EVENT_ESTABLISHED:
        if (peer_of(link) < shape.node && authenticate(event, &link->target) != link)
            return "a stranger answered";
        link->is_established = true;
        established++;
        break;
    default:
        return fabric_verbs.rdma_event_str(event->event);
    }
    return error ? strerror(error) : NULL;
}

enum fabric_state fabric_advance(struct job_fabric_text *why)
{
    struct rdma_cm_event *event;
    if (fabric_verbs.rdma_get_cm_event(fabric_verbs.events, &event) != 0)
        return errno == EAGAIN ? FABRIC_CONNECTING : fail(why, fabric_missing(), strerror(errno));
    struct fabric_link *link = link_of(event);
    const char *cause = link ? handle_event(link, event) : NULL;
    struct rdma_cm_id *rejected = !link && event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->id : NULL;
    fabric_verbs.rdma_ack_cm_event(event);
    if (rejected) {
        fabric_verbs.rdma_reject(rejected, NULL, 0);
        fabric_verbs.rdma_destroy_id(rejected);
    }
    if (cause)
        return fail(why, peer_of(link), cause);
    if (established < shape.channel_count * (shape.node_count - 1))
        return FABRIC_CONNECTING;
    fabric_verbs.rdma_destroy_id(fabric_verbs.listener);
    fabric_verbs.listener = NULL;
    return FABRIC_CONNECTED;
}
