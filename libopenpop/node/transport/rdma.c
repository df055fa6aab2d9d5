/* The streams as RDMA links (job/fabric.h). The thread that sends a message posts its writes, and the one
 * that serves a channel polls its completions and delivers messages straight from the ring. A long run of
 * pages is written from where it lies; other bytes are copied to a staging ring first.
 *
 * A link's TCP connection stays open and idle, and tells of the peer's end.
 *
 * No wake-up is lost: every completion either finds its queue armed, or follows an event that is still
 * unread. Either way the channel's descriptor is readable until take_events, after which the queue is polled
 * again. */
#include "node/transport/rdma.h"

#include "common/arch/cpu.h"
#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/companion.h"
#include "node/transport/flow.h"
#include "node/transport/stream.h"

#include <linux/prctl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    /* Fewer bytes are copied faster than they are pinned. */
    LEAST_PINNED = 192 << 10,
    /* Before Linux 6.2, pages that userfaultfd has write-protected cannot be pinned. */
    MOST_REFUSALS = 8,
    POLLS_BEFORE_YIELDING = 1024,
    /* A link that fails may be the first sign of the peer's end, which is no failure of RDMA. */
    HANG_UP_MS = 1000,
    BATCH = 16,
    COMPLETIONS = JOB_MAX_NODES, /* in place of a peer */
    LEAST_PAGE_SIZE = 4096,
    POPULATE_READ = 22 /* for madvise, since Linux 5.14; libc's headers may lack it */
};

struct link {
    struct transport_flow flow;
    int socket;
    bool awaits_room;
    bool is_broken;   /* nothing more is posted */
    bool has_hung_up; /* its end is due to be reported */
    bool has_ended;
};

static struct channel {
    /* A leaf lock, held during calls of the companion, since `pending` has no other. It guards the next two.
     */
    _Alignas(ARCH_CACHE_LINE) struct freestanding_lock calling;
    int polled_count;
    struct job_fabric_completion polled[BATCH];
    atomic_bool has_work; /* polled completions, or links that are ready */

    struct link *links; /* by peer */
    struct job_nodes ready;
    int readiness;
    unsigned refusals; /* of pinning, in a row */
    _Atomic uint64_t written, unstaged;
} channels[JOB_MAX_SHARDS];
static struct link links[JOB_MAX_NODES];

static const struct job_fabric *fabric;
static struct transport_rdma_host host;
static unsigned own_node;
static long own_process;

void transport_rdma_use(const struct job_fabric *connected, const struct transport_rdma_host *given)
{
    fabric = connected;
    host = *given;
    own_process = ARCH_SYSCALL(SYS_getpid);
}

/* ---- Calls of the companion ---- */

struct call {
    unsigned channel;
    char *selector;
    uintptr_t entered;
};

/* With `calling` held, which end_call releases. */
static struct call begin_locked_call(unsigned channel)
{
    struct call call = {channel, host.selector(), linux_companion_enter(channel)};
    if (call.selector)
        *call.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    return call;
}

static struct call begin_call(unsigned channel)
{
    freestanding_lock(&channels[channel].calling);
    return begin_locked_call(channel);
}

static void end_call(struct call call)
{
    if (call.selector)
        *call.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    linux_companion_leave(call.entered);
    freestanding_unlock(&channels[call.channel].calling);
}

static void require_device(bool works)
{
    if (!works)
        freestanding_fatal("node %u has lost its RDMA device; ending the job", own_node);
}

/* A child of vfork shares the node's memory, and sends messages too. */
static bool is_own_process(void)
{
    return ARCH_SYSCALL(SYS_getpid) == own_process;
}

/* ---- Links ---- */

static void watch(unsigned channel, unsigned node, int operation, uint32_t events)
{
    const struct channel *own = &channels[channel];
    struct epoll_event event = {.events = events, .data.u32 = node};
    freestanding_check(
        ARCH_SYSCALL(SYS_epoll_ctl, own->readiness, operation, own->links[node].socket, &event),
        "watch a connection");
}

static int rdma_open(const struct job_launch *job, unsigned channel)
{
    struct channel *own = &channels[channel];
    unsigned first = channel * job->node_count;
    own_node = job->node;
    own->links = &links[first];
    own->readiness = freestanding_keep(
        (int)freestanding_check(ARCH_SYSCALL(SYS_epoll_create1, 0), "watch its connections"));
    struct call call = begin_call(channel);
    for (unsigned node = 0; node < job->node_count; node++) {
        if (node == job->node)
            continue;
        own->links[node].flow.rings = fabric->rings(channel, node);
        own->links[node].socket = freestanding_keep(job->sockets[first + node]);
        watch(channel, node, EPOLL_CTL_ADD, EPOLLRDHUP);
    }
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = COMPLETIONS};
    freestanding_check(
        ARCH_SYSCALL(SYS_epoll_ctl, own->readiness, EPOLL_CTL_ADD, fabric->descriptor(channel), &event),
        "watch its connections");
    end_call(call);
    return own->readiness;
}

static bool hangs_up_within(const struct link *link, uint64_t ms)
{
    struct pollfd polled = {.fd = link->socket, .events = POLLRDHUP};
    struct timespec left = arch_timespec(ms * 1000000);
    while (ARCH_SYSCALL(SYS_ppoll, &polled, 1, &left, NULL) == -EINTR) {
    }
    return polled.revents;
}

static void fail(unsigned channel, unsigned node, const char *cause)
{
    struct link *link = &channels[channel].links[node];
    if (!link->is_broken && !hangs_up_within(link, HANG_UP_MS))
        freestanding_fatal("the RDMA connection from node %u to node %u has failed (%s); ending the job",
                           own_node, node, cause);
    link->is_broken = true;
}

static void post_work(unsigned channel, unsigned node, const struct job_fabric_post *post)
{
    struct call call = begin_call(channel);
    int error = fabric->post(channel, node, post);
    end_call(call);
    /* A device in software queues the work, but lets only the process that opened it say so. The socket is
     * always writable, so this gets a thread of the node to take_events. */
    if (error == EACCES && !is_own_process())
        watch(channel, node, EPOLL_CTL_MOD, EPOLLRDHUP | EPOLLOUT);
    else if (error)
        fail(channel, node, "the device refuses its work");
}

static void return_credit(unsigned channel, unsigned node)
{
    struct link *link = &channels[channel].links[node];
    if (link->is_broken || !transport_flow_owes(&link->flow))
        return;
    struct job_fabric_post post = {0};
    transport_flow_seal(&link->flow, &post);
    post_work(channel, node, &post);
}

/* ---- Completions ---- */

/* In a call. */
static void poll_if_none(unsigned channel)
{
    struct channel *own = &channels[channel];
    if (own->polled_count == 0)
        own->polled_count = fabric->poll(channel, own->polled, BATCH);
    if (own->polled_count != 0)
        own->has_work = true;
}

static void complete(unsigned channel, const struct job_fabric_completion *done)
{
    struct transport_flow *flow = &channels[channel].links[done->peer].flow;
    if (done->error)
        fail(channel, done->peer, done->error);
    else if (!done->is_note)
        flow->completed = done->ticket;
    else if (!transport_flow_take_note(flow, done->note))
        fail(channel, done->peer, "a malformed note");
    job_nodes_add(&channels[channel].ready, done->peer);
}

/* Takes all that there are, and marks their links as ready. */
static void take_completions(unsigned channel)
{
    struct channel *own = &channels[channel];
    for (int count = 1; count > 0;) {
        struct job_fabric_completion taken[BATCH];
        struct call call = begin_call(channel);
        poll_if_none(channel);
        count = own->polled_count;
        require_device(count >= 0);
        memcpy(taken, own->polled, (size_t)count * sizeof *taken);
        own->polled_count = 0;
        end_call(call);
        for (int i = 0; i < count; i++)
            complete(channel, &taken[i]);
    }
}

static bool rdma_pending(unsigned channel)
{
    struct channel *own = &channels[channel];
    if (!own->has_work && freestanding_try_lock(&own->calling)) {
        struct call call = begin_locked_call(channel);
        poll_if_none(channel);
        end_call(call);
    }
    return own->has_work;
}

/* ---- Writing ---- */

static bool pin(unsigned channel, const void *bytes, size_t size)
{
    struct channel *own = &channels[channel];
    if (own->refusals == MOST_REFUSALS || !is_own_process())
        return false;
    struct call call = begin_call(channel);
    bool is_pinned = fabric->pin(channel, bytes, size);
    end_call(call);
    own->refusals = is_pinned ? 0 : own->refusals + 1;
    return is_pinned;
}

/* The caller may reuse the pages' frames at once, so the device must have read them. That needs nothing of
 * the peer's threads, since its ring has room and its receive is posted. */
static void unpin_when_sent(unsigned channel, struct link *link)
{
    for (unsigned polls = 0; link->flow.completed != link->flow.signalled && !link->is_broken; polls++) {
        if (polls >= POLLS_BEFORE_YIELDING) {
            link->is_broken = hangs_up_within(link, 0);
            ARCH_SYSCALL(SYS_sched_yield);
        }
        take_completions(channel);
    }
    struct call call = begin_call(channel);
    fabric->unpin(channel);
    end_call(call);
}

/* The copy must not fault, so the kernel first checks that a file's pages can be read. */
static void require_readable(const void *bytes, size_t size)
{
    if (ARCH_SYSCALL(SYS_madvise, bytes, size, POPULATE_READ) == -EFAULT)
        freestanding_fatal(TRANSPORT_UNREADABLE);
}

static bool is_the_programs(const struct iovec *part)
{
    uintptr_t start = (uintptr_t)part->iov_base;
    return part->iov_len >= LEAST_PAGE_SIZE && (start < FREESTANDING_MEMORY || start >= FREESTANDING_END);
}

static size_t rdma_write(unsigned channel, unsigned node, struct iovec *parts, size_t count)
{
    struct channel *own = &channels[channel];
    struct link *link = &own->links[node];
    size_t room = link->is_broken ? 0 : transport_flow_room(&link->flow), written = 0, pinned = 0;
    struct job_fabric_post post = {0};
    for (const struct iovec *part = parts; part < parts + count; part++) {
        bool is_anonymous = is_the_programs(part) && host.is_anonymous((uintptr_t)part->iov_base);
        /* All of it, because the caller copies what is left. */
        if (is_the_programs(part) && !is_anonymous)
            require_readable(part->iov_base, part->iov_len);
        size_t size = BASE_MIN(part->iov_len, room - written);
        bool is_pinned =
            is_anonymous && !pinned && size >= LEAST_PINNED && pin(channel, part->iov_base, size);
        transport_flow_put(&link->flow, &post, part->iov_base, size, is_pinned);
        written += size;
        pinned += is_pinned ? size : 0;
    }
    if (written == 0)
        return 0;
    transport_flow_seal(&link->flow, &post);
    post_work(channel, node, &post);
    if (pinned)
        unpin_when_sent(channel, link);
    freestanding_count(&own->written, written);
    freestanding_count(&own->unstaged, pinned);
    return written;
}

static void rdma_await_room(unsigned channel, unsigned node, bool wanted)
{
    /* Room comes only with a completion, which makes the link ready. */
    channels[channel].links[node].awaits_room = wanted;
}

/* ---- Reading ---- */

static struct transport_view rdma_peek(unsigned channel, unsigned node)
{
    const struct link *link = &channels[channel].links[node];
    return (struct transport_view){transport_flow_next(&link->flow), transport_flow_unread(&link->flow),
                                   transport_flow_longest(&link->flow), link->has_ended};
}

static void rdma_consume(unsigned channel, unsigned node, size_t size)
{
    channels[channel].links[node].flow.own.consumed += (uint32_t)size;
    return_credit(channel, node);
}

/* ---- Serving ---- */

static void take_event(unsigned channel, struct epoll_event event)
{
    unsigned node = event.data.u32;
    if (node == COMPLETIONS) {
        struct call call = begin_call(channel);
        require_device(event.events == EPOLLIN && fabric->rearm(channel));
        end_call(call);
        return;
    }
    struct link *link = &channels[channel].links[node];
    if (event.events != EPOLLOUT) {
        watch(channel, node, EPOLL_CTL_DEL, 0);
        link->is_broken = link->has_hung_up = true;
        job_nodes_add(&channels[channel].ready, node);
        return;
    }
    /* An empty write, for which the last post has left room, starts what a child of vfork has queued. */
    watch(channel, node, EPOLL_CTL_MOD, EPOLLRDHUP);
    link->flow.requests++;
    post_work(channel, node, &(struct job_fabric_post){.write_count = 1});
}

static void take_events(unsigned channel)
{
    struct epoll_event events[BATCH] = {0};
    long count = ARCH_SYSCALL(SYS_epoll_pwait, channels[channel].readiness, events, BATCH, 0);
    for (long i = 0; i < count; i++)
        take_event(channel, events[i]);
}

static void serve_link(unsigned channel, unsigned node, transport_stream_ready *readable,
                       transport_stream_ready *writable)
{
    struct link *link = &channels[channel].links[node];
    if (link->has_ended)
        return;
    if (link->awaits_room && !link->is_broken && transport_flow_room(&link->flow))
        writable(channel, node);
    link->has_ended = link->has_hung_up;
    if (transport_flow_unread(&link->flow) || link->has_ended)
        readable(channel, node);
    return_credit(channel, node);
}

static void rdma_serve(unsigned channel, transport_stream_ready *readable, transport_stream_ready *writable)
{
    struct channel *own = &channels[channel];
    /* What polling has found needs no system call. */
    if (!own->has_work && is_own_process())
        take_events(channel);
    take_completions(channel);
    /* A handler that sends may make more links ready. */
    for (unsigned node; (node = job_nodes_first(&own->ready)) < JOB_MAX_NODES;) {
        job_nodes_remove(&own->ready, node);
        serve_link(channel, node, readable, writable);
    }
    freestanding_lock(&own->calling);
    own->has_work = own->polled_count != 0;
    freestanding_unlock(&own->calling);
}

void transport_rdma_count(struct job_counters *counters)
{
    for (const struct channel *each = channels; each < channels + JOB_MAX_SHARDS; each++) {
        counters->rdma_written += each->written;
        counters->rdma_unstaged += each->unstaged;
    }
}

const struct transport_stream transport_stream_rdma = {.open = rdma_open,
                                                       .write = rdma_write,
                                                       .peek = rdma_peek,
                                                       .consume = rdma_consume,
                                                       .await_room = rdma_await_room,
                                                       .pending = rdma_pending,
                                                       .serve = rdma_serve};
