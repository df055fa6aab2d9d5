/* Frames messages, and keeps what the stream has no room for. It makes no system call of its own. */
#include "node/transport/link.h"

#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"

#include <string.h>

/* On the wire: this, the body, and padding to a multiple of 8 bytes. */
struct frame {
    uint32_t kind;
    uint32_t size;
};

enum {
    ALIGNMENT = 8,
    TAIL = 2,
    PARTS = 4,
    LEAST_BUFFER = 64 << 10,
    READ_SIZE = 64 << 10,
    READ_BEYOND = 1 << 10, /* the end of a long frame */
    /* Up to here a copy costs less than a write. */
    GATHERED_SIZE = 32 << 10
};

/* A fence is two frames. One on channel 0 names the other channel. One there, ahead of its next message, says
 * how many fences must have passed on channel 0 before that is delivered. */
enum {
    FENCE_PASSES = 1 << 16,
    FENCE_AWAITED
};

struct buffer {
    char *bytes;
    size_t begin, end, capacity;
};

struct peer {
    bool connected;
    struct buffer input;
    struct buffer backlog; /* what the stream had no room for */
    uint64_t fences_made, fences_announced, fences_passed;
};

static struct channel {
    _Alignas(ARCH_CACHE_LINE) struct peer *peers;
    bool gathering, withholding;
    struct job_nodes gathered; /* the peers whose backlog has not been tried yet */
    _Atomic uint64_t messages, writes, bytes, reassembled;
} channels[JOB_MAX_SHARDS];
static struct peer peers[JOB_MAX_NODES];
static unsigned channel_count;
static struct transport_link_events listener;
static const struct transport_stream *stream;

int transport_link_open(const struct transport_stream *over, const struct job_launch *job, unsigned channel,
                        const struct transport_link_events *events)
{
    stream = over;
    listener = *events;
    channel_count = job->shard_count;
    channels[channel].peers = &peers[(size_t)channel * job->node_count];
    for (unsigned node = 0; node < job->node_count; node++)
        channels[channel].peers[node] = (struct peer){.connected = node != job->node};
    return stream->open(job, channel);
}

static void compact(struct buffer *buffer)
{
    if (buffer->begin == 0)
        return;
    memmove(buffer->bytes, buffer->bytes + buffer->begin, buffer->end - buffer->begin);
    buffer->end -= buffer->begin;
    buffer->begin = 0;
}

static void make_room(struct buffer *buffer, size_t size)
{
    if (buffer->end + size > buffer->capacity) {
        compact(buffer);
        size_t wanted = BASE_MAX(2 * (buffer->end + size), LEAST_BUFFER);
        if (wanted > buffer->capacity) {
            wanted = BASE_MAX(wanted, 2 * buffer->capacity);
            buffer->bytes = freestanding_grow(buffer->bytes, buffer->capacity, wanted);
            buffer->capacity = wanted;
        }
    }
}

static void append(struct buffer *buffer, const char *bytes, size_t size)
{
    make_room(buffer, size);
    memcpy(buffer->bytes + buffer->end, bytes, size);
    buffer->end += size;
}

static size_t write_parts(unsigned channel, unsigned node, struct iovec *parts, size_t count)
{
    freestanding_count(&channels[channel].writes, 1);
    return stream->write(channel, node, parts, count);
}

/* True if all of it went. */
static bool write_backlog(unsigned channel, unsigned node)
{
    struct buffer *backlog = &channels[channel].peers[node].backlog;
    struct iovec part = {backlog->bytes + backlog->begin, backlog->end - backlog->begin};
    backlog->begin += write_parts(channel, node, &part, 1);
    if (backlog->begin != backlog->end)
        return false;
    backlog->begin = backlog->end = 0;
    return true;
}

static void write_gathered(unsigned channel)
{
    JOB_NODES_FOR_EACH (node, &channels[channel].gathered) {
        job_nodes_remove(&channels[channel].gathered, node);
        if (!write_backlog(channel, node))
            stream->await_room(channel, node, true);
    }
}

void transport_link_gather_on(unsigned channel)
{
    channels[channel].gathering = true;
}

void transport_link_flush_on(unsigned channel)
{
    channels[channel].gathering = false;
    write_gathered(channel);
}

void transport_link_withhold(unsigned channel)
{
    channels[channel].withholding = true;
}

void transport_link_let_go(unsigned channel)
{
    if (channels[channel].withholding && !channels[channel].gathering)
        write_gathered(channel);
    channels[channel].withholding = false;
}

static void send_frame(unsigned channel, unsigned to, uint32_t kind, const void *head, size_t head_size,
                       const void *tail, size_t tail_size)
{
    static const char padding[ALIGNMENT];
    struct channel *own = &channels[channel];
    struct peer *peer = &own->peers[to];
    if (!peer->connected)
        return;
    size_t size = head_size + tail_size;
    struct frame frame = {.kind = kind, .size = (uint32_t)size};
    struct iovec parts[PARTS] = {{&frame, sizeof frame},
                                 {(void *)head, head_size},
                                 {(void *)tail, tail_size},
                                 {(void *)padding, BASE_ROUND_UP(size, ALIGNMENT) - size}};
    freestanding_count(&own->bytes, sizeof frame + size);

    bool gathers = (own->gathering || own->withholding) && size <= GATHERED_SIZE;
    if (!gathers)
        write_gathered(channel);
    bool idle = peer->backlog.begin == peer->backlog.end;
    size_t withheld = own->withholding && tail_size ? 1 : 0;
    parts[TAIL].iov_len -= withheld;
    size_t sent = idle && !gathers ? write_parts(channel, to, parts, withheld ? TAIL + 1 : PARTS) : 0;
    parts[TAIL].iov_len += withheld;
    for (size_t i = 0; i < PARTS; i++) {
        size_t skipped = BASE_MIN(sent, parts[i].iov_len);
        sent -= skipped;
        if (skipped < parts[i].iov_len)
            append(&peer->backlog, (const char *)parts[i].iov_base + skipped, parts[i].iov_len - skipped);
    }
    if (idle && (gathers || withheld))
        job_nodes_add(&own->gathered, to);
    else if (idle && peer->backlog.begin != peer->backlog.end)
        stream->await_room(channel, to, true);
}

void transport_link_send_on(unsigned channel, unsigned to, uint32_t kind, const void *head, size_t head_size,
                            const void *tail, size_t tail_size)
{
    struct peer *peer = &channels[channel].peers[to];
    if (peer->fences_announced != peer->fences_made) {
        peer->fences_announced = peer->fences_made;
        send_frame(channel, to, FENCE_AWAITED, &peer->fences_made, sizeof(uint64_t), NULL, 0);
    }
    freestanding_count(&channels[channel].messages, 1);
    send_frame(channel, to, kind, head, head_size, tail, tail_size);
}

void transport_link_fence(unsigned channel, unsigned to)
{
    if (channel == 0)
        return;
    channels[channel].peers[to].fences_made++;
    send_frame(0, to, FENCE_PASSES, &(uint64_t){channel}, sizeof(uint64_t), NULL, 0);
}

static void on_writable(unsigned channel, unsigned node)
{
    if (write_backlog(channel, node))
        stream->await_room(channel, node, false);
}

/* The number in a fence's frame of that kind; 0 for any other frame. */
static uint64_t fence_number(const struct frame *frame, uint32_t kind)
{
    return frame->kind == kind && frame->size == sizeof(uint64_t) ? *(const uint64_t *)(frame + 1) : 0;
}

static size_t length_of(const struct frame *frame, unsigned node)
{
    if (frame->size > TRANSPORT_LINK_MAX_MESSAGE)
        freestanding_fatal("node %u sent a message of %u bytes, which is too long", node, frame->size);
    return sizeof *frame + BASE_ROUND_UP((size_t)frame->size, ALIGNMENT);
}

/* This and the next two return a bit for each channel that a fence may no longer hold up. */
static unsigned deliver_whole_frames(unsigned channel, unsigned node, struct buffer *input)
{
    const struct peer *peer = &channels[channel].peers[node];
    unsigned freed = 0;
    while (input->end - input->begin >= sizeof(struct frame)) {
        const struct frame *frame = (const void *)(input->bytes + input->begin);
        size_t length = length_of(frame, node);
        if (input->end - input->begin < length)
            break;
        uint64_t awaited = channel != 0 ? fence_number(frame, FENCE_AWAITED) : 0;
        uint64_t fenced = channel == 0 ? fence_number(frame, FENCE_PASSES) : 0;
        if (awaited > peer->fences_passed)
            break;
        input->begin += length;
        /* Requests that came together are answered together. */
        if (input->begin < input->end && input->end - input->begin <= GATHERED_SIZE)
            transport_link_gather_on(channel);
        if (fenced && fenced < channel_count) {
            listener.include((unsigned)fenced);
            channels[fenced].peers[node].fences_passed++;
            freed |= 1U << fenced;
        } else if (!awaited) {
            listener.deliver(&(struct transport_message){.from = node,
                                                         .channel = channel,
                                                         .kind = frame->kind,
                                                         .size = frame->size,
                                                         .body = frame + 1});
        }
    }
    transport_link_flush_on(channel);
    return freed;
}

/* A long frame is read nearly alone. So little has to be moved to the start of the buffer afterwards, and the
 * buffer stays small enough for the cache. */
static size_t size_to_read(const struct buffer *input, unsigned node)
{
    size_t length = input->end >= sizeof(struct frame) ? length_of((const void *)input->bytes, node) : 0;
    return length > input->end && length > READ_SIZE / 2 ? length - input->end + READ_BEYOND : READ_SIZE;
}

/* Without `has_ended`, it only delivers what has been read before. */
static unsigned receive_by_copy(unsigned channel, unsigned node, bool *has_ended)
{
    struct buffer *input = &channels[channel].peers[node].input;
    size_t size = size_to_read(input, node);
    make_room(input, size);
    long got = has_ended ? stream->read(channel, node, input->bytes + input->end, size) : 0;
    if (got == TRANSPORT_STREAM_ENDED) {
        *has_ended = true;
        return 0;
    }
    input->end += (size_t)got;
    unsigned freed = deliver_whole_frames(channel, node, input);
    compact(input);
    return freed;
}

/* Only a frame that could never be whole in the stream's own memory is copied. */
static unsigned receive_in_place(unsigned channel, unsigned node)
{
    struct buffer *input = &channels[channel].peers[node].input;
    for (unsigned freed = 0;;) {
        struct transport_view view = stream->peek(channel, node);
        struct buffer lent = {.bytes = (char *)view.bytes, .end = view.size};
        const struct frame *frame = (const void *)(input->end ? input->bytes : view.bytes);
        if (input->end || (view.size >= sizeof *frame && length_of(frame, node) > view.longest)) {
            lent.begin = BASE_MIN(view.size, length_of(frame, node) - input->end);
            append(input, view.bytes, lent.begin);
            freestanding_count(&channels[channel].reassembled, lent.begin);
            freed |= deliver_whole_frames(channel, node, input);
            if (input->begin == input->end)
                compact(input);
        } else {
            freed |= deliver_whole_frames(channel, node, &lent);
        }
        if (lent.begin == 0)
            return freed;
        stream->consume(channel, node, lent.begin);
    }
}

static void on_readable(unsigned channel, unsigned node)
{
    bool has_ended = stream->peek && stream->peek(channel, node).has_ended;
    unsigned freed =
        stream->peek ? receive_in_place(channel, node) : receive_by_copy(channel, node, &has_ended);
    for (; freed; freed &= freed - 1) {
        unsigned other = (unsigned)__builtin_ctz(freed);
        if (stream->peek)
            receive_in_place(other, node);
        else
            receive_by_copy(other, node, NULL);
    }
    if (has_ended) {
        channels[channel].peers[node].connected = false;
        listener.lost(node);
    }
}

bool transport_link_pending(unsigned channel)
{
    return stream->pending(channel);
}

void transport_link_serve(unsigned channel)
{
    stream->serve(channel, on_readable, on_writable);
}

struct transport_link_traffic transport_link_traffic(void)
{
    struct transport_link_traffic traffic = {0};
    for (const struct channel *each = channels; each < channels + channel_count; each++) {
        traffic.messages += each->messages;
        traffic.writes += each->writes;
        traffic.bytes += each->bytes;
        traffic.reassembled += each->reassembled;
    }
    return traffic;
}
