/* The memory that a node shares with its RDMA relay: for each peer, a ring of slots that go out and a ring of
 * slots that come in. The device reads and writes the slots in place.
 *
 * The functions are the node's end, for one thread at a time; relay/flow.h is the relay's. Neither makes a
 * system call. Counts only grow, and wrap. All atomics are sequentially consistent, because each side stores
 * its own word and then loads the other's to decide whether to wake it. */
#ifndef OPENPOP_JOB_RINGS_H
#define OPENPOP_JOB_RINGS_H

#include <sys/uio.h>

#include "common/job/job.h"

#define JOB_RINGS_LINE 64
/* Where the slots begin: a multiple of any page size. */
#define JOB_RINGS_HEADER_SIZE (256 << 10)

/* On the wire. One of size 0 carries only its allowance. */
struct job_slot {
    uint32_t size;
    uint32_t allowance; /* the receives that its sender has posted so far */
    char bytes[];
};

struct job_ring {
    /* The node writes these. */
    _Alignas(JOB_RINGS_LINE) _Atomic uint32_t filled;
    _Atomic uint32_t taken;
    uint32_t offset; /* in the slot that is being taken */
    /* The relay writes these. */
    _Alignas(JOB_RINGS_LINE) _Atomic uint32_t sent; /* and acknowledged, so free again */
    _Atomic uint32_t arrived;
    _Atomic uint32_t granted; /* the last allowance that was sent */
    _Atomic bool ended;       /* nothing more will arrive */
};

struct job_rings_shape {
    uint32_t node, node_count;
    uint32_t slot_count; /* each way; a power of 2, and at least 8 */
    uint32_t slot_size;  /* a multiple of JOB_RINGS_LINE */
};

struct job_rings {
    struct job_rings_shape shape;
    _Alignas(JOB_RINGS_LINE) _Atomic bool relay_asleep;
    _Alignas(JOB_RINGS_LINE) _Atomic bool node_woken;
    _Atomic bool failed; /* only on the origin */
    char failure[200];
    struct job_ring peers[JOB_MAX_NODES];
};

_Static_assert(sizeof(struct job_rings) <= JOB_RINGS_HEADER_SIZE, "the slots follow the header");

/* A peer has its two rings, and then room for a slot of size 0. */
static inline size_t job_rings_stride(const struct job_rings_shape *shape)
{
    return (size_t)2 * shape->slot_count * shape->slot_size + JOB_RINGS_LINE;
}

static inline size_t job_rings_size(const struct job_rings_shape *shape)
{
    return JOB_RINGS_HEADER_SIZE + (shape->node_count - 1) * job_rings_stride(shape);
}

static inline struct job_slot *job_rings_slot(struct job_rings *rings, unsigned peer, size_t index)
{
    const struct job_rings_shape *shape = &rings->shape;
    size_t first = JOB_RINGS_HEADER_SIZE + (peer - (peer > shape->node)) * job_rings_stride(shape);
    return (void *)((char *)rings + first + index * shape->slot_size);
}

static inline struct job_slot *job_rings_outgoing(struct job_rings *rings, unsigned peer, uint32_t count)
{
    return job_rings_slot(rings, peer, count % rings->shape.slot_count);
}

static inline struct job_slot *job_rings_incoming(struct job_rings *rings, unsigned peer, uint32_t count)
{
    return job_rings_slot(rings, peer, rings->shape.slot_count + count % rings->shape.slot_count);
}

/* Whether enough receive slots are free again to send the peer a message only for those credits. */
static inline bool job_rings_credits_due(const struct job_rings *rings, unsigned peer)
{
    const struct job_ring *ring = &rings->peers[peer];
    return ring->taken + rings->shape.slot_count - ring->granted >= rings->shape.slot_count / 2;
}

/* Both return the bytes that they moved. Afterwards the relay has work if `write` moved any, or if
 * job_rings_credits_due. When `write` stops short, the relay wakes the node as soon as there is room. */
size_t job_rings_write(struct job_rings *rings, unsigned peer, const struct iovec *parts, size_t count);
size_t job_rings_read(struct job_rings *rings, unsigned peer, void *bytes, size_t size);

#endif
