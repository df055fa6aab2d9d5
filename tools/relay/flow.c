#include "tools/relay/flow.h"

#include <errno.h>

#include "common/base/compiler.h"

/* Drivers lock their queues too. These leave them some pages for each connection, and for the device. */
#define QUEUE_BYTES (24 << 10)
#define DEVICE_BYTES (128 << 10)
/* More would only slow the job's start. */
#define MOST_BYTES (32 << 20)

/* Largest first. The smallest slot still holds a page of 4 KiB and its headers. */
static const struct {
    uint32_t count, size;
} sizes[] = {{32, 32768}, {32, 16384}, {16, 16384}, {16, 8704}, {16, 4608}, {8, 4608}};

static uint64_t memory_of(struct job_rings_shape *shape, size_t choice)
{
    shape->slot_count = sizes[choice].count;
    shape->slot_size = sizes[choice].size;
    return DEVICE_BYTES + (shape->node_count - 1) * (job_rings_stride(shape) + QUEUE_BYTES);
}

bool relay_flow_fit(struct job_rings_shape *shape, uint64_t lockable)
{
    for (size_t choice = 0; choice < BASE_COUNT(sizes); choice++) {
        if (memory_of(shape, choice) <= BASE_MIN(lockable, MOST_BYTES))
            return true;
    }
    return false;
}

uint64_t relay_flow_least_memory(unsigned node_count)
{
    return memory_of(&(struct job_rings_shape){.node_count = node_count}, BASE_COUNT(sizes) - 1);
}

static struct job_ring *ring_of(const struct relay_flow *flow)
{
    return &flow->rings->peers[flow->peer];
}

static void post_receives(struct relay_flow *flow)
{
    const struct job_rings_shape *shape = &flow->rings->shape;
    for (uint32_t end = ring_of(flow)->taken + shape->slot_count; flow->receives != end && !flow->error;) {
        struct job_slot *slot = job_rings_incoming(flow->rings, flow->peer, flow->receives++);
        flow->error = flow->post(flow->peer, RELAY_FLOW_RECEIVE, slot, shape->slot_size);
    }
}

struct relay_flow relay_flow_open(struct job_rings *rings, unsigned peer, relay_flow_post *post)
{
    bool connects = peer < rings->shape.node;
    struct relay_flow flow = {
        .rings = rings, .peer = peer, .post = post, .allowance = connects ? rings->shape.slot_count : 0};
    ring_of(&flow)->granted = connects ? 0 : rings->shape.slot_count;
    post_receives(&flow);
    return flow;
}

static void post_send(struct relay_flow *flow, enum relay_flow_work work, struct job_slot *slot)
{
    slot->allowance = flow->receives;
    ring_of(flow)->granted = flow->receives;
    flow->spent++;
    flow->error = flow->post(flow->peer, work, slot, (uint32_t)sizeof *slot + slot->size);
}

static bool credits_due(const struct relay_flow *flow)
{
    return flow->receives - ring_of(flow)->granted >= flow->rings->shape.slot_count / 2;
}

bool relay_flow_advance(struct relay_flow *flow)
{
    struct job_rings *rings = flow->rings;
    uint32_t before = flow->receives + flow->spent;
    post_receives(flow);
    while (!flow->error && flow->sends != ring_of(flow)->filled && flow->allowance - flow->spent > 1)
        post_send(flow, RELAY_FLOW_SEND, job_rings_outgoing(rings, flow->peer, flow->sends++));
    if (!flow->error && credits_due(flow) && !flow->granting && flow->allowance != flow->spent) {
        flow->granting = true;
        post_send(flow, RELAY_FLOW_GRANT,
                  job_rings_slot(rings, flow->peer, (size_t)2 * rings->shape.slot_count));
    }
    return flow->receives + flow->spent != before;
}

static bool take_arrival(struct relay_flow *flow, uint32_t size)
{
    struct job_ring *ring = ring_of(flow);
    const struct job_slot *slot = job_rings_incoming(flow->rings, flow->peer, ring->arrived);
    uint32_t credits = slot->allowance - flow->spent;
    if (size < sizeof *slot || size > flow->rings->shape.slot_size || slot->size != size - sizeof *slot ||
        credits > flow->rings->shape.slot_count) {
        flow->error = EPROTO;
        return false;
    }
    flow->allowance = slot->allowance;
    ring->arrived++;
    return true;
}

bool relay_flow_complete(struct relay_flow *flow, enum relay_flow_work work, uint32_t size)
{
    if (flow->error)
        return false;
    if (work == RELAY_FLOW_RECEIVE)
        return take_arrival(flow, size);
    if (work == RELAY_FLOW_GRANT) {
        flow->granting = false;
        return false;
    }
    /* A node that found the ring full had stored `filled` before it loaded the old count. */
    uint32_t old = ring_of(flow)->sent++;
    return ring_of(flow)->filled - old >= flow->rings->shape.slot_count;
}

bool relay_flow_awaits_sends(const struct relay_flow *flow)
{
    const struct job_ring *ring = ring_of(flow);
    return ring->filled - ring->sent >= flow->rings->shape.slot_count / 2 ||
           (flow->granting && credits_due(flow));
}

bool relay_flow_is_idle(const struct relay_flow *flow)
{
    return ring_of(flow)->sent == flow->sends && !flow->granting;
}
