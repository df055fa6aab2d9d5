/* The node's side of the RDMA transport: rings that it shares with its relay (relay/relay.h), and a socket on
 * which either wakes the other. There is one channel. */
#include "node/transport/stream.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/job/rings.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LEAST_PAGE_SIZE = 4096,
    POPULATE_READ = 22 /* for madvise, since Linux 5.14; libc's headers may lack it */
};

static struct job_rings *rings;
static int wake_socket;
static bool awaits_room[JOB_MAX_NODES], closed[JOB_MAX_NODES];

static int rdma_open(const struct job_launch *job, unsigned channel)
{
    (void)channel;
    size_t size =
        (size_t)freestanding_check(ARCH_SYSCALL(SYS_lseek, job->rings, 0, SEEK_END), "map its RDMA buffers");
    rings = freestanding_map(size);
    freestanding_check(ARCH_SYSCALL(SYS_mmap, rings, size, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_FIXED | MAP_POPULATE, job->rings, 0),
                       "map its RDMA buffers");
    freestanding_check(ARCH_SYSCALL(SYS_madvise, rings, size, MADV_DONTFORK),
                       "keep its RDMA buffers from children");
    ARCH_SYSCALL(SYS_close, job->rings);
    closed[job->node] = true;
    wake_socket = freestanding_keep(job->relay);
    return wake_socket;
}

static void wake_relay(void)
{
    if (rings->relay_asleep && atomic_exchange(&rings->relay_asleep, false))
        ARCH_SYSCALL(SYS_sendto, wake_socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The copy into the ring must not fault, so the kernel first checks that the program's pages can be read. */
static void require_readable(const struct iovec *part)
{
    uintptr_t start = (uintptr_t)part->iov_base;
    bool own = start >= FREESTANDING_MEMORY && start < FREESTANDING_NODE_LOCAL;
    if (!own && part->iov_len >= LEAST_PAGE_SIZE &&
        ARCH_SYSCALL(SYS_madvise, start, part->iov_len, POPULATE_READ) == -EFAULT)
        freestanding_fatal(TRANSPORT_UNREADABLE);
}

static size_t rdma_write(unsigned channel, unsigned node, struct iovec *parts, size_t count)
{
    (void)channel;
    for (size_t i = 0; i < count; i++)
        require_readable(&parts[i]);
    size_t written = job_rings_write(rings, node, parts, count);
    if (written)
        wake_relay();
    return written;
}

static long rdma_read(unsigned channel, unsigned node, void *bytes, size_t size)
{
    (void)channel;
    const struct job_ring *ring = &rings->peers[node];
    if (ring->ended && ring->taken == ring->arrived) {
        closed[node] = true;
        return TRANSPORT_STREAM_ENDED;
    }
    size_t got = job_rings_read(rings, node, bytes, size);
    if (job_rings_credits_due(rings, node))
        wake_relay();
    return (long)got;
}

static void rdma_await_room(unsigned channel, unsigned node, bool wanted)
{
    (void)channel;
    awaits_room[node] = wanted;
}

static bool rdma_pending(unsigned channel)
{
    (void)channel;
    /* The relay may need the very CPU on which this thread polls. */
    if (!rings->node_woken)
        ARCH_SYSCALL(SYS_sched_yield);
    return rings->node_woken;
}

static void serve_peer(unsigned node, transport_stream_ready *readable, transport_stream_ready *writable)
{
    const struct job_ring *ring = &rings->peers[node];
    bool ended = ring->ended;
    if (awaits_room[node])
        writable(0, node);
    /* The relay wakes the node again for what arrives later. */
    for (uint32_t arrived = ring->arrived; (int32_t)(arrived - ring->taken) > 0;)
        readable(0, node);
    if (ended)
        readable(0, node);
}

static void rdma_serve(unsigned channel, transport_stream_ready *readable, transport_stream_ready *writable)
{
    (void)channel;
    char wakeups[16];
    long got = ARCH_SYSCALL(SYS_recvfrom, wake_socket, wakeups, sizeof wakeups, MSG_DONTWAIT);
    bool orphaned = got <= 0 && got != -EAGAIN && got != -EINTR;
    /* Cleared after the read, so that the socket is readable whenever the flag stays set. */
    rings->node_woken = false;
    if (rings->failed)
        freestanding_fatal("%s; ending the job", rings->failure);
    if (orphaned)
        freestanding_fatal("node %u has lost its RDMA relay; ending the job", rings->shape.node);
    for (unsigned node = 0; node < rings->shape.node_count; node++) {
        if (!closed[node])
            serve_peer(node, readable, writable);
    }
}

const struct transport_stream transport_stream_rdma = {rdma_open,       rdma_write,   rdma_read,
                                                       rdma_await_room, rdma_pending, rdma_serve};
