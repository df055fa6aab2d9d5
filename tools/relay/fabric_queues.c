/* Posts work and takes its completions. */
#include "tools/relay/verbs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/compiler.h"

#define POLLED_AT_ONCE 32

static struct ibv_pd *domain;
static struct ibv_mr *region;
static struct ibv_comp_channel *channel;
static struct ibv_cq *queue;
static enum {
    UNARMED,
    FOR_ARRIVALS,
    FOR_ALL
} armed;

/* A ring's slots and one grant. */
static uint32_t most_sends(const struct job_rings_shape *shape)
{
    return shape->slot_count + 1;
}

bool relay_verbs_open_queues(struct job_rings *rings, struct relay_rdma_text *why)
{
    const struct job_rings_shape *shape = &rings->shape;
    size_t size = job_rings_size(shape) - JOB_RINGS_HEADER_SIZE;
    domain = relay_verbs.ibv_alloc_pd(relay_verbs.device);
    if (!domain)
        return relay_rdma_say(why, "the device gives no protection domain: %s", strerror(errno));
    /* No remote access: a peer can only fill the receives that we post. */
    region =
        relay_verbs.ibv_reg_mr(domain, (char *)rings + JOB_RINGS_HEADER_SIZE, size, IBV_ACCESS_LOCAL_WRITE);
    if (!region)
        return relay_rdma_say(why, "%zu KiB cannot be registered (%s): see 'ulimit -l'", size >> 10,
                              strerror(errno));
    /* Room for all that can be posted, since an overrun ruins the queue. */
    uint32_t entries = (shape->node_count - 1) * (most_sends(shape) + shape->slot_count);
    channel = relay_verbs.ibv_create_comp_channel(relay_verbs.device);
    if (channel && fcntl(channel->fd, F_SETFL, O_NONBLOCK) == 0)
        queue = relay_verbs.ibv_create_cq(relay_verbs.device, (int)entries, NULL, channel, 0);
    return queue || relay_rdma_say(why, "the device gives no completion queue: %s", strerror(errno));
}

static int post(unsigned peer, enum relay_flow_work work, void *bytes, uint32_t size)
{
    struct ibv_qp *pair = relay_verbs.connections[peer]->qp;
    struct ibv_sge part = {.addr = (uintptr_t)bytes, .length = size, .lkey = region->lkey};
    /* A completion with an error has no valid opcode. */
    uint64_t id = (uint64_t)work * JOB_MAX_NODES + peer;
    if (work == RELAY_FLOW_RECEIVE) {
        struct ibv_recv_wr request = {.wr_id = id, .sg_list = &part, .num_sge = 1}, *refused;
        return abs(ibv_post_recv(pair, &request, &refused));
    }
    struct ibv_send_wr request = {.wr_id = id,
                                  .sg_list = &part,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_SEND,
                                  .send_flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED};
    struct ibv_send_wr *refused;
    return abs(ibv_post_send(pair, &request, &refused));
}

int relay_verbs_open_flow(struct job_rings *rings, unsigned peer, struct relay_flow *flow)
{
    struct ibv_qp_init_attr wanted = {.send_cq = queue,
                                      .recv_cq = queue,
                                      .cap = {.max_send_wr = most_sends(&rings->shape),
                                              .max_recv_wr = rings->shape.slot_count,
                                              .max_send_sge = 1,
                                              .max_recv_sge = 1},
                                      .qp_type = IBV_QPT_RC};
    if (relay_verbs.rdma_create_qp(relay_verbs.connections[peer], domain, &wanted) != 0)
        return errno;
    *flow = relay_flow_open(rings, peer, post);
    return flow->error;
}

int relay_fabric_descriptor(unsigned which)
{
    return which == RELAY_FABRIC_EVENTS ? relay_verbs.events->fd : channel->fd;
}

int relay_fabric_poll(struct relay_fabric_completion completions[], int most)
{
    struct ibv_wc entries[POLLED_AT_ONCE];
    int count = ibv_poll_cq(queue, BASE_MIN(most, POLLED_AT_ONCE), entries);
    for (int i = 0; i < count; i++)
        completions[i] = (struct relay_fabric_completion){.peer = entries[i].wr_id % JOB_MAX_NODES,
                                                          .work = entries[i].wr_id / JOB_MAX_NODES,
                                                          .size = entries[i].byte_len,
                                                          .status = (int)entries[i].status};
    return count;
}

int relay_fabric_arm(bool sends_too)
{
    if (armed >= (sends_too ? FOR_ALL : FOR_ARRIVALS))
        return 0;
    armed = sends_too ? FOR_ALL : FOR_ARRIVALS;
    return ibv_req_notify_cq(queue, !sends_too) == 0 ? 0 : -1;
}

int relay_fabric_acknowledge(unsigned which)
{
    if (which == RELAY_FABRIC_EVENTS) {
        struct rdma_cm_event *event;
        if (relay_verbs.rdma_get_cm_event(relay_verbs.events, &event) != 0)
            return errno == EAGAIN ? 0 : -1;
        /* A peer's end is taken from its TCP connection, which it closes after its last message. */
        bool removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL;
        relay_verbs.rdma_ack_cm_event(event);
        return removed ? -1 : 0;
    }
    struct ibv_cq *which_queue;
    void *context;
    if (relay_verbs.ibv_get_cq_event(channel, &which_queue, &context) != 0)
        return errno == EAGAIN ? 0 : -1;
    relay_verbs.ibv_ack_cq_events(which_queue, 1);
    armed = UNARMED;
    return 0;
}

const char *relay_fabric_describe(int status)
{
    return relay_verbs.ibv_wc_status_str((enum ibv_wc_status)status);
}
