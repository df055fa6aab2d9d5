#include "net/link_stream.h"

#include "base/bare.h"
#include "os/raw.h"

#include <sys/epoll.h>
#include <sys/socket.h>

static int sockets[SPAN_MAX_NODES];
static unsigned peer_count;
static int readiness;

static void watch(unsigned node, int operation, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.u32 = node};
    base_bare_check(OS_RAW(SYS_epoll_ctl, readiness, operation, sockets[node], &event), "watch a connection");
}

static int tcp_open(const struct net_job *job)
{
    peer_count = job->node_count - 1;
    readiness = base_bare_keep((int)base_bare_check(OS_RAW(SYS_epoll_create1, 0), "watch its connections"));
    for (unsigned node = 0; node < job->node_count; node++) {
        if (node == job->node)
            continue;
        sockets[node] = base_bare_keep(job->sockets[node]);
        watch(node, EPOLL_CTL_ADD, EPOLLIN);
    }
    return readiness;
}

static size_t tcp_write(unsigned node, struct iovec *parts, size_t count)
{
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = count};
    long sent = OS_RAW(SYS_sendmsg, sockets[node], &header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent == -EFAULT)
        net_link_refuse_unreadable();
    return sent < 0 ? 0 : (size_t)sent;
}

static long tcp_read(unsigned node, void *bytes, size_t size)
{
    long got = OS_RAW(SYS_recvfrom, sockets[node], bytes, size, MSG_DONTWAIT);
    if (got > 0)
        return got;
    if (got == -EAGAIN || got == -EINTR)
        return 0;
    watch(node, EPOLL_CTL_DEL, 0);
    return NET_STREAM_ENDED;
}

static void tcp_await_room(unsigned node, bool wanted)
{
    watch(node, EPOLL_CTL_MOD, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static bool tcp_pending(void)
{
    struct epoll_event event;
    return OS_RAW(SYS_epoll_wait, readiness, &event, 1, 0) > 0;
}

static void tcp_serve(void)
{
    struct epoll_event events[SPAN_MAX_NODES];
    long count = OS_RAW(SYS_epoll_wait, readiness, events, peer_count, 0);
    for (long i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote them. */
        struct epoll_event event = events[i];
        if (event.events & EPOLLOUT)
            net_link_writable(event.data.u32);
        if (event.events & ~(uint32_t)EPOLLOUT)
            net_link_readable(event.data.u32);
    }
}

const struct net_stream net_stream_tcp = {tcp_open,       tcp_write,   tcp_read,
                                          tcp_await_room, tcp_pending, tcp_serve};
