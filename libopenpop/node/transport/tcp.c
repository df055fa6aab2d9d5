/* The streams as TCP connections, which the launcher has made and authenticated. */
#include "node/transport/stream.h"

#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static int sockets[JOB_MAX_NODES];
static unsigned peer_count;
static int readiness;
/* 1 + a node whose socket tcp_pending found readable, which saves tcp_serve a system call. Only a hint. */
static _Atomic unsigned noticed;

static void watch(unsigned node, int operation, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.u32 = node};
    freestanding_check(ARCH_SYSCALL(SYS_epoll_ctl, readiness, operation, sockets[node], &event),
                       "watch a connection");
}

static int tcp_open(const struct job_launch *job)
{
    peer_count = job->node_count - 1;
    readiness = freestanding_keep(
        (int)freestanding_check(ARCH_SYSCALL(SYS_epoll_create1, 0), "watch its connections"));
    for (unsigned node = 0; node < job->node_count; node++) {
        if (node == job->node)
            continue;
        sockets[node] = freestanding_keep(job->sockets[node]);
        watch(node, EPOLL_CTL_ADD, EPOLLIN);
    }
    return readiness;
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

static size_t tcp_write(unsigned node, struct iovec *parts, size_t count)
{
    long sent = send_parts(sockets[node], parts, count);
    if (sent == -EFAULT)
        freestanding_fatal(TRANSPORT_UNREADABLE);
    return sent < 0 ? 0 : (size_t)sent;
}

static long tcp_read(unsigned node, void *bytes, size_t size)
{
    long got = ARCH_SYSCALL(SYS_recvfrom, sockets[node], bytes, size, MSG_DONTWAIT);
    if (got > 0)
        return got;
    if (got == -EAGAIN || got == -EINTR)
        return 0;
    watch(node, EPOLL_CTL_DEL, 0);
    sockets[node] = -1;
    return TRANSPORT_STREAM_ENDED;
}

static void tcp_await_room(unsigned node, bool wanted)
{
    watch(node, EPOLL_CTL_MOD, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static bool tcp_pending(void)
{
    struct epoll_event events[2] = {0};
    long count = ARCH_SYSCALL(SYS_epoll_pwait, readiness, events, 2, 0);
    if (count == 1 && events[0].events == EPOLLIN)
        atomic_store_explicit(&noticed, events[0].data.u32 + 1, memory_order_relaxed);
    return count > 0;
}

static void tcp_serve(transport_stream_ready *readable, transport_stream_ready *writable)
{
    unsigned hint = atomic_exchange_explicit(&noticed, 0, memory_order_relaxed);
    if (hint && sockets[hint - 1] >= 0) {
        readable(hint - 1);
        return;
    }
    struct epoll_event events[JOB_MAX_NODES];
    long count = ARCH_SYSCALL(SYS_epoll_pwait, readiness, events, peer_count, 0);
    for (long i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote them. */
        struct epoll_event event = events[i];
        if (event.events & EPOLLOUT)
            writable(event.data.u32);
        if (event.events & ~(uint32_t)EPOLLOUT)
            readable(event.data.u32);
    }
}

const struct transport_stream transport_stream_tcp = {tcp_open,       tcp_write,   tcp_read,
                                                      tcp_await_room, tcp_pending, tcp_serve};
