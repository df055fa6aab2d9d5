/* Frames messages, and keeps what the stream has no room for. It makes no system call of its own. */
#include "node/transport/link.h"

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
    PARTS = 4,
    INPUT_SIZE = 2 * TRANSPORT_LINK_MAX_MESSAGE,
    FIRST_BACKLOG = 1 << 20,
    /* Up to here a copy costs less than a write. */
    GATHERED_SIZE = 32 << 10
};

struct buffer {
    char *bytes;
    size_t begin, end, capacity;
};

struct peer {
    bool connected;
    struct buffer input;
    struct buffer backlog; /* what the stream had no room for */
};

static struct peer peers[JOB_MAX_NODES];
static struct transport_link_events listener;
static struct transport_link_traffic traffic;
static const struct transport_stream *stream;
static bool gathering;
static struct job_nodes gathered; /* the peers whose backlog has not been tried yet */

int transport_link_open(const struct transport_stream *over, const struct job_launch *job,
                        const struct transport_link_events *events)
{
    stream = over;
    listener = *events;
    for (unsigned node = 0; node < job->node_count; node++) {
        if (node != job->node)
            peers[node] = (struct peer){
                .connected = true, .input = {.bytes = freestanding_map(INPUT_SIZE), .capacity = INPUT_SIZE}};
    }
    return stream->open(job);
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
            buffer->bytes = freestanding_grow(buffer->bytes, buffer->capacity, wanted);
            buffer->capacity = wanted;
        }
    }
    memcpy(buffer->bytes + buffer->end, bytes, size);
    buffer->end += size;
}

/* True if all of it went. */
static bool write_backlog(unsigned node)
{
    struct buffer *backlog = &peers[node].backlog;
    struct iovec part = {backlog->bytes + backlog->begin, backlog->end - backlog->begin};
    backlog->begin += stream->write(node, &part, 1);
    if (backlog->begin != backlog->end)
        return false;
    backlog->begin = backlog->end = 0;
    return true;
}

static void write_gathered(void)
{
    JOB_NODES_FOR_EACH (node, &gathered) {
        job_nodes_remove(&gathered, node);
        if (!write_backlog(node))
            stream->await_room(node, true);
    }
}

void transport_link_gather(void)
{
    gathering = true;
}

void transport_link_flush(void)
{
    gathering = false;
    write_gathered();
}

void transport_link_send(unsigned to, uint32_t kind, const void *head, size_t head_size, const void *tail,
                         size_t tail_size)
{
    static const char padding[ALIGNMENT];
    struct peer *peer = &peers[to];
    if (!peer->connected)
        return;
    size_t size = head_size + tail_size;
    struct frame frame = {.kind = kind, .size = (uint32_t)size};
    struct iovec parts[PARTS] = {{&frame, sizeof frame},
                                 {(void *)head, head_size},
                                 {(void *)tail, tail_size},
                                 {(void *)padding, BASE_ROUND_UP(size, ALIGNMENT) - size}};
    traffic.messages++;
    traffic.bytes += sizeof frame + size;

    bool gathers = gathering && size <= GATHERED_SIZE;
    if (!gathers)
        write_gathered();
    bool idle = peer->backlog.begin == peer->backlog.end;
    size_t sent = idle && !gathers ? stream->write(to, parts, PARTS) : 0;
    for (size_t i = 0; i < PARTS; i++) {
        size_t skipped = BASE_MIN(sent, parts[i].iov_len);
        sent -= skipped;
        if (skipped < parts[i].iov_len)
            append(&peer->backlog, (const char *)parts[i].iov_base + skipped, parts[i].iov_len - skipped);
    }
    if (idle && gathers)
        job_nodes_add(&gathered, to);
    else if (idle && peer->backlog.begin != peer->backlog.end)
        stream->await_room(to, true);
}

static void on_writable(unsigned node)
{
    if (write_backlog(node))
        stream->await_room(node, false);
}

static void deliver_whole_frames(unsigned node)
{
    struct buffer *input = &peers[node].input;
    while (input->end - input->begin >= sizeof(struct frame)) {
        const struct frame *frame = (const void *)(input->bytes + input->begin);
        if (frame->size > TRANSPORT_LINK_MAX_MESSAGE)
            freestanding_fatal("node %u sent a message of %u bytes, which is too long", node, frame->size);
        size_t length = sizeof *frame + BASE_ROUND_UP((size_t)frame->size, ALIGNMENT);
        if (input->end - input->begin < length)
            break;
        input->begin += length;
        /* Requests that came together are answered together. */
        if (input->begin < input->end && input->end - input->begin <= GATHERED_SIZE)
            transport_link_gather();
        listener.deliver(&(struct transport_message){
            .from = node, .kind = frame->kind, .size = frame->size, .body = frame + 1});
    }
    transport_link_flush();
    if (input->begin == input->end ||
        input->begin > INPUT_SIZE - TRANSPORT_LINK_MAX_MESSAGE - sizeof(struct frame))
        compact(input);
}

static void on_readable(unsigned node)
{
    struct peer *peer = &peers[node];
    struct buffer *input = &peer->input;
    long got = stream->read(node, input->bytes + input->end, input->capacity - input->end);
    if (got > 0) {
        input->end += (size_t)got;
        deliver_whole_frames(node);
    } else if (got == TRANSPORT_STREAM_ENDED) {
        peer->connected = false;
        listener.lost(node);
    }
}

bool transport_link_pending(void)
{
    return stream->pending();
}

void transport_link_serve(void)
{
    stream->serve(on_readable, on_writable);
}

struct transport_link_traffic transport_link_traffic(void)
{
    return traffic;
}
