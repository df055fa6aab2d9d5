/* The link, over streams that hand a node's bytes back to it as its peer's. */
#include "node/transport/link.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "support/unit.h"

enum {
    CHANNELS = 3,
    PEER = 1,
    LONG = 300 << 10
};

static struct wire {
    char bytes[4 * LONG];
    size_t written, read;
} wires[CHANNELS];
static char pages[LONG];
static char delivered[16]; /* each message's kind is a letter */
static unsigned included;

void *freestanding_grow(void *block, size_t size, size_t new_size)
{
    (void)size;
    return realloc(block, new_size);
}

void freestanding_fatal(const char *format, ...)
{
    fail_msg("%s", format);
    abort();
}

static int open_wire(const struct job_launch *job, unsigned channel)
{
    (void)job, (void)channel;
    return 0;
}

static size_t write_wire(unsigned channel, unsigned node, struct iovec *parts, size_t count)
{
    assert_int_equal(node, PEER);
    struct wire *wire = &wires[channel];
    size_t before = wire->written;
    for (const struct iovec *part = parts; part < parts + count; wire->written += part++->iov_len) {
        assert_true(wire->written + part->iov_len <= sizeof wire->bytes);
        if (part->iov_len)
            memcpy(wire->bytes + wire->written, part->iov_base, part->iov_len);
    }
    return wire->written - before;
}

static long read_wire(unsigned channel, unsigned node, void *bytes, size_t size)
{
    assert_int_equal(node, PEER);
    struct wire *wire = &wires[channel];
    size = BASE_MIN(size, wire->written - wire->read);
    memcpy(bytes, wire->bytes + wire->read, size);
    wire->read += size;
    return (long)size;
}

static void serve_wire(unsigned channel, transport_stream_ready *readable, transport_stream_ready *writable)
{
    (void)writable;
    while (wires[channel].read < wires[channel].written)
        readable(channel, PEER);
}

static void deliver(const struct transport_message *message)
{
    assert_memory_equal(message->body, pages, message->size);
    delivered[strlen(delivered)] = (char)message->kind;
}

static void include(unsigned channel)
{
    included |= 1U << channel;
}

static int open_link(void **state)
{
    (void)state;
    static const struct transport_stream stream = {
        .open = open_wire, .write = write_wire, .read = read_wire, .serve = serve_wire};
    static const struct job_launch job = {.node_count = 2, .shard_count = CHANNELS};
    for (unsigned channel = 0; channel < CHANNELS; channel++)
        transport_link_open(&stream, &job, channel,
                            &(struct transport_link_events){.deliver = deliver, .include = include});
    for (size_t i = 0; i < sizeof pages; i++)
        pages[i] = (char)(i % 251);
    return 0;
}

static void send_letter(unsigned channel, char letter, size_t size)
{
    transport_link_send_on(channel, PEER, (uint32_t)letter, NULL, 0, pages, size);
}

static void expect_delivery(unsigned channel, const char *letters)
{
    memset(delivered, 0, sizeof delivered);
    transport_link_serve(channel);
    assert_string_equal(delivered, letters);
}

static void a_fence_holds_up_only_later_messages_of_its_channel(void **state)
{
    (void)state;
    send_letter(1, 'a', 8);
    send_letter(0, 'b', 8);
    transport_link_fence(1, PEER);
    send_letter(1, 'c', LONG);
    send_letter(1, 'd', 8);
    send_letter(2, 'e', 8);
    expect_delivery(1, "a");
    expect_delivery(2, "e");
    expect_delivery(0, "bcd");
    assert_int_equal(included, 1U << 1);

    /* These have passed already. */
    for (int i = 0; i < 2; i++) {
        send_letter(0, 'f', 8);
        transport_link_fence(1, PEER);
    }
    send_letter(1, 'g', 8);
    expect_delivery(0, "ff");
    expect_delivery(1, "g");
}

static void a_withheld_message_is_read_at_once_and_ends_later(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 4096, LONG};
    for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
        char *copy = memcpy(test_malloc(LONG), pages, LONG);
        transport_link_withhold(2);
        transport_link_send_on(2, PEER, 'w', NULL, 0, copy, sizes[i]);
        test_free(copy);
        size_t written = wires[2].written;
        transport_link_let_go(2);
        assert_true(wires[2].written > written);
        expect_delivery(2, "w");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fence_holds_up_only_later_messages_of_its_channel),
        cmocka_unit_test(a_withheld_message_is_read_at_once_and_ends_later),
    };
    return cmocka_run_group_tests(tests, open_link, NULL);
}
