#include "node/trace/writer.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/trace/checksum.h"
#include "common/trace/collect.h"
#include "node/thread/helper.h"
#include "node/transport/progress.h"

#include <string.h>

/* Rounds that synchronise the clocks before anything is recorded. */
#define FIRST_ROUNDS 4
#define NODE_PATIENCE_NS UINT64_C(5000000000)
#define FLUSH_PATIENCE_NS UINT64_C(30000000000)

struct request {
    uint64_t offset; /* the trace's time less the node's own, modulo 2^64 */
    uint32_t tick;
    uint16_t records; /* the offset is known, so the node may record and send records */
    uint16_t thorough;
};

/* Followed by records. */
struct reply {
    uint64_t own_time;
    uint64_t whole;
};

/* Under the lock. The writer reads the batch of a peer that has answered without it. */
static struct peer {
    enum {
        IDLE,
        ASKED,
        ANSWERED
    } state;
    bool whole, has_offset;
    uint64_t asked, offset;
    struct trace_batch *batch;
} peers[JOB_MAX_NODES];

static _Atomic uint64_t own_offset;
static _Atomic uint32_t replies;

/* Others ask for a thorough round by counting up `wanted`; the writer brings `done` up to it. */
static _Atomic uint32_t wanted, done;
static _Atomic bool ending;
static _Atomic long owner; /* the process that has the writer, or 0 */
static void (*enable_recording)(void);

/* Once the writer runs, only it uses this. */
static int file = -1;

uint64_t trace_host_now(void)
{
    int64_t now = (int64_t)(arch_now_ns() + atomic_load_explicit(&own_offset, memory_order_relaxed));
    return (uint64_t)BASE_MAX(now, 0);
}

static struct trace_batch *batch_of(unsigned node)
{
    if (!peers[node].batch)
        peers[node].batch = freestanding_map(sizeof(struct trace_batch));
    return peers[node].batch;
}

static void on_request(const struct transport_message *message)
{
    const struct request *request = message->body;
    struct reply reply = {.own_time = arch_now_ns(), .whole = true};
    struct trace_batch *batch = batch_of(transport_node);
    transport_progress_require(message, message->from == 0);
    if (request->records) {
        own_offset = request->offset;
        trace_node.tick = request->tick;
        enable_recording();
        reply.whole = trace_collect(batch, request->thorough);
    }
    transport_link_send(0, TRANSPORT_TRACE_RECORDS, &reply, sizeof reply, batch->records, batch->block.size);
}

/* The node read its clock between our request and its reply. The offset changes only as much as is needed to
 * agree with that. */
static void bound_offset(struct peer *peer, uint64_t own_time)
{
    uint64_t lowest = peer->asked - own_time, highest = trace_host_now() - own_time;
    if (!peer->has_offset)
        peer->offset = lowest + (highest - lowest) / 2;
    else if ((int64_t)(peer->offset - lowest) < 0)
        peer->offset = lowest;
    else if ((int64_t)(peer->offset - highest) > 0)
        peer->offset = highest;
    peer->has_offset = true;
}

static void on_reply(const struct transport_message *message)
{
    const struct reply *reply = message->body;
    struct peer *peer = &peers[message->from];
    size_t size = message->size - sizeof *reply;
    transport_progress_require(message, peer->state == ASKED && size <= TRACE_MAX_BLOCK &&
                                            size % sizeof(uint64_t) == 0);
    bound_offset(peer, reply->own_time);
    memcpy(batch_of(message->from)->records, reply + 1, size);
    peer->batch->block.size = (uint32_t)size;
    peer->whole = reply->whole;
    peer->state = ANSWERED;
    replies++;
    ARCH_SYSCALL(SYS_futex, &replies, FUTEX_WAKE_PRIVATE, 1);
}

void trace_writer_open(void (*enable)(void))
{
    enable_recording = enable;
    trace_node.number = transport_node;
    own_offset = -arch_now_ns();
    transport_progress_handle(TRANSPORT_TRACE, sizeof(struct request), on_request);
    transport_progress_handle(TRANSPORT_TRACE_RECORDS, sizeof(struct reply), on_reply);
}

static void give_up(long error)
{
    static const char *const texts[] = {[EIO] = "Input/output error",
                                        [EFBIG] = "File too large",
                                        [ENOSPC] = "No space left on device",
                                        [EPIPE] = "Broken pipe",
                                        [EDQUOT] = "Disk quota exceeded"};
    const char *text = (size_t)error < BASE_COUNT(texts) ? texts[error] : NULL;
    if (text)
        freestanding_warn("OPENPOP_TRACE: cannot write the trace: %s; the program goes on without it", text);
    else
        freestanding_warn(
            "OPENPOP_TRACE: cannot write the trace: error %ld (see errno(3)); the program goes on without it",
            error);
    file = -1;
}

static void write_all(const void *bytes, size_t size)
{
    for (size_t written = 0; file >= 0 && written < size;) {
        long result = ARCH_SYSCALL(SYS_write, file, (const char *)bytes + written, size - written);
        if (result < 0 && result != -EINTR)
            give_up(-result);
        written += (size_t)BASE_MAX(result, 0);
    }
}

static void write_batch(struct trace_batch *batch)
{
    write_all(batch, trace_collect_finish(batch));
}

/* False once the deadline has passed. */
static bool await_change(_Atomic uint32_t *word, uint32_t seen, uint64_t deadline)
{
    struct timespec time = arch_timespec(deadline);
    return ARCH_SYSCALL(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, &time, 0, FUTEX_BITSET_MATCH_ANY) !=
           -ETIMEDOUT;
}

/* Asks the node, or writes its reply. True once it has no more to send. */
static bool poll_node(unsigned node, struct request request)
{
    struct peer *peer = &peers[node];
    transport_progress_lock();
    bool answered = peer->state == ANSWERED;
    transport_progress_unlock();
    if (answered)
        write_batch(peer->batch);
    transport_progress_lock();
    bool finished = answered && peer->whole;
    if (finished) {
        peer->state = IDLE;
    } else if (answered || peer->state == IDLE) {
        request.offset = peer->offset;
        peer->state = ASKED;
        peer->asked = trace_host_now();
        transport_link_send(node, TRANSPORT_TRACE, &request, sizeof request, NULL, 0);
    }
    transport_progress_unlock();
    return finished;
}

/* False if some node has not answered in time. Its reply then counts in the next round. */
static bool gather(bool records, bool thorough)
{
    struct request request = {.tick = trace_tick(), .records = records, .thorough = thorough};
    struct job_nodes missing = job_nodes_all(transport_node_count);
    job_nodes_remove(&missing, 0);
    for (;;) {
        uint32_t seen = replies;
        JOB_NODES_FOR_EACH (node, &missing)
            if (poll_node(node, request))
                job_nodes_remove(&missing, node);
        if (job_nodes_is_empty(&missing))
            return true;
        if (!await_change(&replies, seen, arch_now_ns() + NODE_PATIENCE_NS))
            return false;
    }
}

static bool write_round(bool thorough)
{
    for (bool whole = false; !whole; write_batch(batch_of(0)))
        whole = trace_collect(batch_of(0), thorough);
    return gather(true, thorough);
}

static void tell_done(uint32_t count)
{
    done = count;
    ARCH_SYSCALL(SYS_futex, &done, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static void write_periodically(void *unused)
{
    (void)unused;
    transport_progress_use_short_slice(true);
    struct trace_header header = trace_make_header(TRACE_VERSION);
    write_all(&header, sizeof header);
    for (unsigned round = 0; round < FIRST_ROUNDS; round++)
        gather(false, false);
    for (;;) {
        uint32_t asked = wanted;
        bool thorough = asked != done, last = thorough && ending;
        if (file >= 0 && write_round(thorough) && last) {
            trace_collect_end(batch_of(0));
            write_batch(batch_of(0));
        }
        file = last ? -1 : file;
        if (thorough)
            tell_done(asked);
        if (file < 0)
            ARCH_SYSCALL(SYS_futex, &wanted, FUTEX_WAIT_PRIVATE, asked);
        else if (!await_change(&wanted, asked, arch_now_ns() + TRACE_TICK_NS))
            trace_node.tick++;
    }
}

static void await_writer(uint32_t count)
{
    uint64_t deadline = arch_now_ns() + FLUSH_PATIENCE_NS;
    ARCH_SYSCALL(SYS_futex, &wanted, FUTEX_WAKE_PRIVATE, 1);
    /* Otherwise the progress engine would count this CPU as busy. */
    transport_progress_count_awake(-1);
    for (uint32_t seen; (int32_t)((seen = done) - count) < 0 && await_change(&done, seen, deadline);)
        continue;
    transport_progress_count_awake(1);
}

void trace_writer_start(int opened)
{
    file = freestanding_keep(opened);
    uint32_t count = ++wanted;
    thread_spawn_helper(write_periodically);
    await_writer(count);
    owner = ARCH_SYSCALL(SYS_getpid);
    enable_recording();
}

void trace_writer_flush(bool exits)
{
    /* A vfork child shares our memory, but has no writer. */
    if (!owner || ARCH_SYSCALL(SYS_getpid) != owner)
        return;
    if (exits)
        ending = true;
    await_writer(++wanted);
}
