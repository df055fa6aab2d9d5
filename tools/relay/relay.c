#include "tools/relay/relay.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/compiler.h"

/* How long the last messages of a node that has ended may take. */
#define DRAIN_NS BASE_NS_PER_SECOND
/* Soft-RoCE raises no event for a send that fails, unless every completion is asked for. */
#define SEND_CHECK_MS 200
#define BATCH 32

/* To the origin, over TCP. */
struct report {
    uint32_t peer;  /* the sender's own number, if its device has failed */
    int32_t status; /* of a completion, or a negated errno */
};

static struct relay *relay;
static struct job_rings *rings;
static bool stopped[JOB_MAX_NODES]; /* this node, and peers that have ended or failed */
static bool device_failed;
static uint64_t drain_deadline; /* 0 while the node lives */

#define EACH_PEER(peer)                                                                                      \
    for (unsigned peer = 0; (peer) < relay->node_count; (peer)++)                                            \
        if (!stopped[peer])

static void wake_node(void)
{
    if (!atomic_exchange(&rings->node_woken, true))
        send(relay->wake_socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Only the origin reports a failure, so that the user gets one message. */
static void announce(unsigned node, struct report report)
{
    if (rings->failed)
        return;
    if (report.peer == node)
        (void)snprintf(rings->failure, sizeof rings->failure, "node %u has lost its RDMA device", node);
    else
        (void)snprintf(rings->failure, sizeof rings->failure,
                       "the RDMA connection from node %u to node %u has failed (%s)", node, report.peer,
                       report.status < 0 ? strerror(-report.status) : relay_fabric_describe(report.status));
    rings->failed = true;
    wake_node();
}

static void fail(unsigned peer, int status)
{
    struct report report = {peer, status};
    stopped[peer] = true;
    if (relay->node == 0)
        announce(0, report);
    else
        send(relay->sockets[0], &report, sizeof report, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void check_device(int result)
{
    if (result >= 0 || device_failed)
        return;
    device_failed = true;
    fail(relay->node, 0);
    memset(stopped, true, sizeof stopped);
}

/* Returns whether there were any. */
static bool take_completions(void)
{
    struct relay_fabric_completion completions[BATCH];
    int count = device_failed ? 0 : relay_fabric_poll(completions, BATCH);
    check_device(count);
    bool must_wake = false;
    for (int i = 0; i < count; i++) {
        const struct relay_fabric_completion *done = &completions[i];
        if (stopped[done->peer])
            continue;
        if (done->status)
            fail(done->peer, done->status);
        else
            must_wake |= relay_flow_complete(&relay->flows[done->peer], done->work, done->size);
    }
    if (must_wake)
        wake_node();
    return count > 0;
}

/* Returns whether anything was done. */
static bool step(void)
{
    bool busy = take_completions();
    EACH_PEER(peer)
    {
        busy |= relay_flow_advance(&relay->flows[peer]);
        if (relay->flows[peer].error)
            fail(peer, -relay->flows[peer].error);
    }
    return busy;
}

static void read_peer_socket(unsigned peer)
{
    struct report report;
    ssize_t got = recv(relay->sockets[peer], &report, sizeof report, MSG_DONTWAIT);
    if (got == sizeof report && report.peer < relay->node_count && report.status > INT32_MIN &&
        relay->node == 0) {
        announce(peer, report);
    } else if (got >= 0 || errno != EAGAIN) {
        /* Its last messages were acknowledged before it hung up, so they are in the queue. */
        while (take_completions()) {
        }
        stopped[peer] = true;
        rings->peers[peer].ended = true;
        wake_node();
    }
}

static void read_wake_socket(void)
{
    char wakeups[64];
    ssize_t got = recv(relay->wake_socket, wakeups, sizeof wakeups, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        drain_deadline = base_clock_ns() + DRAIN_NS;
}

static void await_events(int timeout_ms)
{
    struct pollfd polled[RELAY_FABRIC_DESCRIPTORS + 1 + JOB_MAX_NODES];
    struct pollfd *wake_socket = &polled[RELAY_FABRIC_DESCRIPTORS], *sockets = wake_socket + 1;
    for (unsigned which = 0; which < RELAY_FABRIC_DESCRIPTORS; which++)
        polled[which] =
            (struct pollfd){.fd = device_failed ? -1 : relay_fabric_descriptor(which), .events = POLLIN};
    *wake_socket = (struct pollfd){.fd = drain_deadline ? -1 : relay->wake_socket, .events = POLLIN};
    for (unsigned peer = 0; peer < relay->node_count; peer++)
        sockets[peer] =
            (struct pollfd){.fd = rings->peers[peer].ended ? -1 : relay->sockets[peer], .events = POLLIN};
    poll(polled, RELAY_FABRIC_DESCRIPTORS + 1 + relay->node_count, timeout_ms);
    rings->relay_asleep = false;
    for (unsigned peer = 0; peer < relay->node_count; peer++) {
        if (sockets[peer].revents)
            read_peer_socket(peer);
    }
    /* Messages go first, since a thread waits for them. */
    step();
    for (unsigned which = 0; which < RELAY_FABRIC_DESCRIPTORS; which++) {
        if (polled[which].revents)
            check_device(relay_fabric_acknowledge(which));
    }
    if (wake_socket->revents)
        read_wake_socket();
}

static bool has_drained(void)
{
    if (!drain_deadline)
        return false;
    EACH_PEER(peer)
    {
        if (rings->peers[peer].sent != rings->peers[peer].filled)
            return base_clock_ns() >= drain_deadline;
    }
    return true;
}

void relay_run(struct relay *given)
{
    relay = given;
    rings = relay->rings;
    stopped[relay->node] = true;
    while (!has_drained()) {
        /* After the flag is set and the queue is armed, any event either wakes the relay or is found by the
         * step. */
        rings->relay_asleep = true;
        bool sends_too = drain_deadline, idle = !drain_deadline;
        EACH_PEER(peer)
        {
            sends_too |= relay_flow_awaits_sends(&relay->flows[peer]);
            idle &= relay_flow_is_idle(&relay->flows[peer]);
        }
        if (!device_failed)
            check_device(relay_fabric_arm(sends_too));
        if (!step())
            await_events(idle ? -1 : SEND_CHECK_MS);
    }
    /* Before the queue pairs go, so that peers see an end and no error. */
    for (unsigned peer = 0; peer < relay->node_count; peer++)
        shutdown(relay->sockets[peer], SHUT_RDWR);
}
