#include "net/link.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "os/raw.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* On the wire: this, the body, and padding to a multiple of 8 bytes. */
struct frame {
    uint32_t kind;
    uint32_t size;
};

enum {
    ALIGNMENT = 8,
    PARTS = 4,
    INPUT_SIZE = 2 * NET_LINK_MAX_MESSAGE,
    FIRST_BACKLOG = 1 << 20
};

struct buffer {
    char *bytes;
    size_t begin, end, capacity;
};

struct peer {
    int socket; /* -1 once lost */
    struct buffer input;
    struct buffer backlog; /* what the socket had no room for */
};

static struct peer peers[SPAN_MAX_NODES];
static struct net_link_events listener;
static struct net_link_traffic traffic;
static unsigned peer_count;
static int readiness;

static void watch(unsigned node, int operation, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.u32 = node};
    base_bare_check(OS_RAW(SYS_epoll_ctl, readiness, operation, peers[node].socket, &event),
                    "watch a connection");
}

int net_link_open(const struct net_job *job, const struct net_link_events *events)
{
    listener = *events;
    peer_count = job->node_count - 1;
    readiness = base_bare_keep((int)base_bare_check(OS_RAW(SYS_epoll_create1, 0), "watch its connections"));
    for (unsigned node = 0; node < job->node_count; node++) {
        peers[node].socket = -1;
        if (node == job->node)
            continue;
        peers[node].socket = base_bare_keep(job->sockets[node]);
        peers[node].input = (struct buffer){.bytes = base_bare_map(INPUT_SIZE), .capacity = INPUT_SIZE};
        watch(node, EPOLL_CTL_ADD, EPOLLIN);
    }
    return readiness;
}

static void compact(struct buffer *buffer)
{
    memmove(buffer->bytes, buffer->bytes + buffer->begin, buffer->end - buffer->begin);
    buffer->end -= buffer->begin;
    buffer->begin = 0;
}

static void append(struct buffer *buffer, const char *bytes, size_t size)
{
    if (buffer->end + size > buffer->capacity) {
        compact(buffer);
        size_t wanted = BASE_MAX(2 * (buffer->end + size), FIRST_BACKLOG);
        if (wanted > buffer->capacity) {
            wanted = BASE_MAX(wanted, 2 * buffer->capacity);
            char *larger = memcpy(base_bare_map(wanted), buffer->bytes, buffer->end);
            if (buffer->bytes)
                base_bare_unmap(buffer->bytes, buffer->capacity);
            buffer->bytes = larger;
            buffer->capacity = wanted;
        }
    }
    memcpy(buffer->bytes + buffer->end, bytes, size);
    buffer->end += size;
}

/* Returns the bytes sent. A broken connection takes none; the next read reports it. */
static size_t transmit(const struct peer *peer, struct iovec *parts, size_t count)
{
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = count};
    long sent = OS_RAW(SYS_sendmsg, peer->socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent == -EFAULT)
        base_bare_fatal("a page cannot be read for another node: was a mapped file cut short?");
    return sent < 0 ? 0 : (size_t)sent;
}

void net_link_send(unsigned to, uint32_t kind, const void *head, size_t head_size, const void *tail,
                   size_t tail_size)
{
    static const char padding[ALIGNMENT];
    struct peer *peer = &peers[to];
    if (peer->socket < 0)
        return;
    size_t size = head_size + tail_size;
    struct frame frame = {.kind = kind, .size = (uint32_t)size};
    struct iovec parts[PARTS] = {{&frame, sizeof frame},
                                 {(void *)head, head_size},
                                 {(void *)tail, tail_size},
                                 {(void *)padding, BASE_ROUND_UP(size, ALIGNMENT) - size}};
    traffic.messages++;
    traffic.bytes += sizeof frame + size;

    bool idle = peer->backlog.begin == peer->backlog.end;
    size_t sent = idle ? transmit(peer, parts, PARTS) : 0;
    for (size_t i = 0; i < PARTS; i++) {
        size_t skipped = BASE_MIN(sent, parts[i].iov_len);
        sent -= skipped;
        if (skipped < parts[i].iov_len)
            append(&peer->backlog, (const char *)parts[i].iov_base + skipped, parts[i].iov_len - skipped);
    }
    if (idle && peer->backlog.begin != peer->backlog.end)
        watch(to, EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
}

static void flush(unsigned node)
{
    struct buffer *backlog = &peers[node].backlog;
    struct iovec part = {backlog->bytes + backlog->begin, backlog->end - backlog->begin};
    backlog->begin += transmit(&peers[node], &part, 1);
    if (backlog->begin == backlog->end) {
        backlog->begin = backlog->end = 0;
        watch(node, EPOLL_CTL_MOD, EPOLLIN);
    }
}

static void deliver_whole_frames(unsigned node)
{
    struct buffer *input = &peers[node].input;
    while (input->end - input->begin >= sizeof(struct frame)) {
        const struct frame *frame = (const void *)(input->bytes + input->begin);
        if (frame->size > NET_LINK_MAX_MESSAGE)
            base_bare_fatal("node %u sent a message of %u bytes, which is too long", node, frame->size);
        size_t length = sizeof *frame + BASE_ROUND_UP((size_t)frame->size, ALIGNMENT);
        if (input->end - input->begin < length)
            break;
        input->begin += length;
        listener.deliver(
            &(struct net_message){.from = node, .kind = frame->kind, .size = frame->size, .body = frame + 1});
    }
    if (input->begin == input->end || input->begin > INPUT_SIZE - NET_LINK_MAX_MESSAGE - sizeof(struct frame))
        compact(input);
}

static void receive(unsigned node)
{
    struct peer *peer = &peers[node];
    struct buffer *input = &peer->input;
    long got = OS_RAW(SYS_recvfrom, peer->socket, input->bytes + input->end, input->capacity - input->end,
                      MSG_DONTWAIT);
    if (got > 0) {
        input->end += (size_t)got;
        deliver_whole_frames(node);
    } else if (got != -EAGAIN && got != -EINTR) {
        watch(node, EPOLL_CTL_DEL, 0);
        peer->socket = -1;
        listener.lost(node);
    }
}

bool net_link_pending(void)
{
    struct epoll_event event;
    return OS_RAW(SYS_epoll_wait, readiness, &event, 1, 0) > 0;
}

void net_link_serve(void)
{
    struct epoll_event events[SPAN_MAX_NODES];
    long count = OS_RAW(SYS_epoll_wait, readiness, events, peer_count, 0);
    for (long i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote them. */
        struct epoll_event event = events[i];
        if (event.events & EPOLLOUT)
            flush(event.data.u32);
        if (event.events & ~(uint32_t)EPOLLOUT)
            receive(event.data.u32);
    }
}

struct net_link_traffic net_link_traffic(void)
{
    return traffic;
}
