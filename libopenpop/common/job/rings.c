#include "common/job/rings.h"

#include <string.h>

#include "common/base/compiler.h"

size_t job_rings_write(struct job_rings *rings, unsigned peer, const struct iovec *parts, size_t count)
{
    struct job_ring *ring = &rings->peers[peer];
    size_t capacity = rings->shape.slot_size - sizeof(struct job_slot);
    size_t total = 0, written = 0, offset = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].iov_len;
    while (written < total && ring->filled - ring->sent < rings->shape.slot_count) {
        struct job_slot *slot = job_rings_outgoing(rings, peer, ring->filled);
        size_t size = BASE_MIN(capacity, total - written);
        for (size_t done = 0; done < size;) {
            for (; offset == parts->iov_len; offset = 0)
                parts++;
            size_t piece = BASE_MIN(size - done, parts->iov_len - offset);
            memcpy(slot->bytes + done, (const char *)parts->iov_base + offset, piece);
            done += piece;
            offset += piece;
        }
        slot->size = (uint32_t)size;
        written += size;
        ring->filled++;
    }
    return written;
}

size_t job_rings_read(struct job_rings *rings, unsigned peer, void *bytes, size_t size)
{
    struct job_ring *ring = &rings->peers[peer];
    size_t done = 0;
    for (uint32_t arrived = ring->arrived; ring->taken != arrived && done < size;) {
        const struct job_slot *slot = job_rings_incoming(rings, peer, ring->taken);
        size_t piece = BASE_MIN(size - done, slot->size - ring->offset);
        memcpy((char *)bytes + done, slot->bytes + ring->offset, piece);
        done += piece;
        ring->offset += (uint32_t)piece;
        if (ring->offset == slot->size) {
            ring->offset = 0;
            ring->taken++;
        }
    }
    return done;
}
