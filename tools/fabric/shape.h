/* How much memory a node's RDMA links take. Pure. */
#ifndef OPENPOP_FABRIC_SHAPE_H
#define OPENPOP_FABRIC_SHAPE_H

#include <stdint.h>

#define FABRIC_LEAST_RING (16U << 10)
/* With this, the usual runs of pages are contiguous in the ring. */
#define FABRIC_GOOD_RING (512U << 10)
#define FABRIC_MOST_RING (4U << 20)
/* Rings grow beyond the good size only while they stay below this in all. */
#define FABRIC_SMALL_TOTAL (64U << 20)
/* What a device pins for its queues: for each link, and once. */
#define FABRIC_LINK_QUEUES (32U << 10)
#define FABRIC_DEVICE_QUEUES (96U << 10)

struct fabric_shape {
    unsigned node, node_count, channel_count;
    uint32_t ring_size; /* the same on all nodes */
};

/* The locked memory that it takes with rings of that size. */
static inline uint64_t fabric_shape_memory(const struct fabric_shape *shape, uint64_t ring_size)
{
    uint64_t links = (uint64_t)(shape->node_count - 1) * shape->channel_count;
    return links * (2 * ring_size + FABRIC_LINK_QUEUES) + FABRIC_DEVICE_QUEUES;
}

/* The largest that fits, or the least. */
static inline uint32_t fabric_shape_ring_size(const struct fabric_shape *shape, uint64_t lockable)
{
    uint32_t size = FABRIC_MOST_RING;
    while (size > FABRIC_GOOD_RING && fabric_shape_memory(shape, size) > FABRIC_SMALL_TOTAL)
        size /= 2;
    while (size > FABRIC_LEAST_RING && fabric_shape_memory(shape, size) > lockable)
        size /= 2;
    return size;
}

#endif
