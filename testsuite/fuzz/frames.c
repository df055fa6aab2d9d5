/* The link's decoder, on frames of any length that arrive in any pieces, copied or in place. */
#include "fuzz/fuzz.h"

#include <setjmp.h>
#include <string.h>

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/transport/link.h"

enum {
    MOST_FRAMES = 8,
    RING_SIZE = 4096
};

static struct tape tape;
static struct frame {
    uint32_t kind, size;
} frames[MOST_FRAMES];
static unsigned frame_count, sent, delivered;
static size_t offset; /* in the frame that is being sent */
static jmp_buf refusal;
static bool ended;
static unsigned long deliveries, long_deliveries, refusals, in_place;
static _Alignas(8) char ring[RING_SIZE];
static struct transport_view view;

/* The input buffer, of exactly its size, for a sanitizer's sake. Each input begins without one. */
void *freestanding_grow(void *block, size_t size, size_t new_size)
{
    static void *last;
    REQUIRE((!block || block == last) && size < new_size &&
            new_size < 5 * (size_t)TRANSPORT_LINK_MAX_MESSAGE);
    last = realloc(last, new_size);
    REQUIRE(last);
    return last;
}

void freestanding_fatal(const char *format, ...)
{
    REQUIRE(strstr(format, "too long") && frames[delivered].size > TRANSPORT_LINK_MAX_MESSAGE);
    refusals++;
    longjmp(refusal, 1);
}

/* A frame's body is filled with its number. */
static long give(unsigned channel, unsigned node, void *bytes, size_t room)
{
    REQUIRE(channel == 0 && node == 1 && room > 0);
    if (sent == frame_count)
        return TRANSPORT_STREAM_ENDED;
    size_t piece = tape_below(&tape, 4) ? 1 + tape_below(&tape, 40) : 0, given = 0;
    piece = piece ? BASE_MIN(piece, room) : room;
    while (given < piece && sent < frame_count) {
        size_t length = sizeof *frames + BASE_ROUND_UP((size_t)frames[sent].size, 8);
        size_t count = offset < sizeof *frames ? 1 : BASE_MIN(length - offset, piece - given);
        memset((char *)bytes + given, offset < sizeof *frames ? ((char *)&frames[sent])[offset] : (int)sent,
               count);
        given += count;
        offset = (offset + count) % length;
        sent += offset == 0;
    }
    return (long)given;
}

static void deliver(const struct transport_message *message)
{
    const char *body = message->body;
    REQUIRE(delivered < sent && message->from == 1 && (uintptr_t)body % 8 == 0);
    REQUIRE(message->kind == frames[delivered].kind && message->size == frames[delivered].size);
    REQUIRE(message->size <= TRANSPORT_LINK_MAX_MESSAGE);
    REQUIRE(!message->size || (body[0] == (int)delivered && body[message->size - 1] == (int)delivered));
    delivered++;
    deliveries++;
    in_place += (uintptr_t)body - (uintptr_t)ring <= RING_SIZE;
    long_deliveries += message->size > TRANSPORT_LINK_MAX_MESSAGE / 2;
}

static void lose(unsigned node)
{
    REQUIRE(node == 1 && delivered == frame_count);
    ended = true;
}

static int open_stream(const struct job_launch *job, unsigned channel)
{
    (void)job, (void)channel;
    return 0;
}

static void serve(unsigned channel, transport_stream_ready *readable, transport_stream_ready *writable)
{
    (void)writable;
    readable(channel, 1);
}

static struct transport_view peek(unsigned channel, unsigned node)
{
    REQUIRE(channel == 0 && node == 1);
    return view;
}

static void consume(unsigned channel, unsigned node, size_t size)
{
    REQUIRE(channel == 0 && node == 1 && size <= view.size);
    view.bytes += size;
    view.size -= size;
}

/* What is left moves to the ring's start, and keeps its alignment. */
static void serve_in_place(unsigned channel, transport_stream_ready *readable,
                           transport_stream_ready *writable)
{
    (void)writable;
    REQUIRE(view.size < view.longest);
    size_t start = (size_t)(view.bytes - ring) % 8, end = start + view.size;
    view.bytes = memmove(ring + start, view.bytes, view.size);
    long got = give(channel, 1, ring + end, RING_SIZE - end);
    view.has_ended = got == TRANSPORT_STREAM_ENDED;
    view.size += view.has_ended ? 0 : (size_t)got;
    readable(channel, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct transport_stream streams[] = {
        {.open = open_stream, .read = give, .serve = serve},
        {.open = open_stream, .peek = peek, .consume = consume, .serve = serve_in_place}};
    static const struct job_launch job = {.node_count = 2, .shard_count = 1};
    tape = (struct tape){bytes, bytes + size};
    frame_count = (unsigned)tape_below(&tape, MOST_FRAMES + 1);
    bool are_long = tape_below(&tape, 32) == 1;
    for (unsigned i = 0; i < frame_count; i++) {
        frames[i].kind = (uint32_t)tape_number(&tape);
        frames[i].size = (uint32_t)(are_long ? TRANSPORT_LINK_MAX_MESSAGE + 1 - tape_below(&tape, 24)
                                             : tape_number(&tape));
    }
    sent = delivered = offset = ended = 0;
    view = (struct transport_view){.bytes = ring, .longest = RING_SIZE - 8};
    transport_link_open(&streams[tape_below(&tape, 2)], &job, 0,
                        &(struct transport_link_events){.deliver = deliver, .lost = lose});
    if (setjmp(refusal) == 0) {
        while (!ended)
            transport_link_serve(0);
    }
    return 0;
}

void fuzz_check_reach(void)
{
    REQUIRE(deliveries && long_deliveries && refusals && in_place);
}
