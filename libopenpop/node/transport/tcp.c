/* The streams as TCP connections, which the launcher has made and authenticated. */
#include "node/transport/stream.h"

#include "common/arch/cpu.h"
#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* The rest are served next time: epoll takes its ready descriptors in turn. */
#define MOST_EVENTS 64

static struct channel {
    _Alignas(ARCH_CACHE_LINE) int *sockets; /* by peer */
    int readiness;
    /* 1 + a node whose socket tcp_pending found readable, which saves tcp_serve a system call. Only a hint.
     */
    _Atomic unsigned noticed;
} channels[JOB_MAX_SHARDS];
static int sockets[JOB_MAX_NODES];

static void watch(unsigned channel, unsigned node, int operation, uint32_t events)
{
    const struct channel *own = &channels[channel];
    struct epoll_event event = {.events = events, .data.u32 = node};
    freestanding_check(ARCH_SYSCALL(SYS_epoll_ctl, own->readiness, operation, own->sockets[node], &event),
                       "watch a connection");
}

static int tcp_open(const struct job_launch *job, unsigned channel)
{
    struct channel *own = &channels[channel];
    unsigned first = channel * job->node_count;
    own->sockets = &sockets[first];
    own->readiness = freestanding_keep(
        (int)freestanding_check(ARCH_SYSCALL(SYS_epoll_create1, 0), "watch its connections"));
    for (unsigned node = 0; node < job->node_count; node++) {
        if (node == job->node)
            continue;
        own->sockets[node] = freestanding_keep(job->sockets[first + node]);
        watch(channel, node, EPOLL_CTL_ADD, EPOLLIN);
    }
    return own->readiness;
}

/* For a short message, a copy and sendto are faster than sendmsg. */
static long send_parts(int socket, struct iovec *parts, size_t count)
{
    char joined[512];
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    if (size > sizeof joined)
        return ARCH_SYSCALL(SYS_sendmsg, socket, (&(struct msghdr){.msg_iov = parts, .msg_iovlen = count}),
                            MSG_DONTWAIT | MSG_NOSIGNAL);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].iov_len)
        if (parts[i].iov_len)
            memcpy(joined + at, parts[i].iov_base, parts[i].iov_len);
    return ARCH_SYSCALL(SYS_sendto, socket, joined, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static size_t tcp_write(unsigned channel, unsigned node, struct iovec *parts, size_t count)
{
    long sent = send_parts(channels[channel].sockets[node], parts, count);
    if (sent == -EFAULT)
        freestanding_fatal(TRANSPORT_UNREADABLE);
    return sent < 0 ? 0 : (size_t)sent;
}

static long tcp_read(unsigned channel, unsigned node, void *bytes, size_t size)
{
    long got = ARCH_SYSCALL(SYS_recvfrom, channels[channel].sockets[node], bytes, size, MSG_DONTWAIT);
    if (got > 0)
        return got;
    if (got == -EAGAIN || got == -EINTR)
        return 0;
    watch(channel, node, EPOLL_CTL_DEL, 0);
    channels[channel].sockets[node] = -1;
    return TRANSPORT_STREAM_ENDED;
}

static void tcp_await_room(unsigned channel, unsigned node, bool wanted)
{
    watch(channel, node, EPOLL_CTL_MOD, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static bool tcp_pending(unsigned channel)
{
    struct epoll_event events[2] = {0};
    long count = ARCH_SYSCALL(SYS_epoll_pwait, channels[channel].readiness, events, 2, 0);
    if (count == 1 && events[0].events == EPOLLIN)
        atomic_store_explicit(&channels[channel].noticed, events[0].data.u32 + 1, memory_order_relaxed);
    return count > 0;
}

static void tcp_serve(unsigned channel, transport_stream_ready *readable, transport_stream_ready *writable)
{
    unsigned hint = atomic_exchange_explicit(&channels[channel].noticed, 0, memory_order_relaxed);
    if (hint && channels[channel].sockets[hint - 1] >= 0) {
        readable(channel, hint - 1);
        return;
    }
    struct epoll_event events[MOST_EVENTS];
    long count = ARCH_SYSCALL(SYS_epoll_pwait, channels[channel].readiness, events, MOST_EVENTS, 0);
    for (long i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote them. */
        struct epoll_event event = events[i];
        if (event.events & EPOLLOUT)
            writable(channel, event.data.u32);
        if (event.events & ~(uint32_t)EPOLLOUT)
            readable(channel, event.data.u32);
    }
}

const struct transport_stream transport_stream_tcp = {.open = tcp_open,
                                                      .write = tcp_write,
                                                      .read = tcp_read,
                                                      .await_room = tcp_await_room,
                                                      .pending = tcp_pending,
                                                      .serve = tcp_serve};
