/* Two nodes, their relays and a mock of the device, in seeded interleavings. Each party runs only when it
 * would have been woken, so a lost wake-up or a deadlock of credits shows as bytes that never arrive. */
#include "tools/relay/flow.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/compiler.h"
#include "support/unit.h"

enum {
    MOST_POSTED = 128,
    SLOT_SIZE = 64,
    SEEDS = 600
};

struct work {
    enum relay_flow_work kind;
    void *bytes;
    uint32_t size;
};

struct queue {
    struct work items[MOST_POSTED];
    unsigned begin, end;
};

static struct side {
    struct job_rings *rings;
    struct relay_flow flow;
    struct queue receives, sends, unacknowledged, completions;
    bool relay_awake, awaits_sends, node_woken, awaits_room, has_heard;
    size_t wanted, offered, written, read; /* bytes of the stream */
} sides[2];

static unsigned seed;
static unsigned grants;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static unsigned length(const struct queue *queue)
{
    return queue->end - queue->begin;
}

static void push(struct queue *queue, struct work work)
{
    assert_true(length(queue) < MOST_POSTED);
    queue->items[queue->end++ % MOST_POSTED] = work;
}

static struct work pop(struct queue *queue)
{
    return queue->items[queue->begin++ % MOST_POSTED];
}

static int post(unsigned peer, enum relay_flow_work kind, void *bytes, uint32_t size)
{
    struct side *side = &sides[!peer];
    uint32_t slots = side->rings->shape.slot_count;
    assert_true((char *)bytes >= (char *)side->rings + JOB_RINGS_HEADER_SIZE &&
                (char *)bytes + size <= (char *)side->rings + job_rings_size(&side->rings->shape));
    push(kind == RELAY_FLOW_RECEIVE ? &side->receives : &side->sends, (struct work){kind, bytes, size});
    assert_true(length(&side->receives) <= slots);
    assert_true(length(&side->sends) + length(&side->unacknowledged) <= slots + 1);
    assert_true(length(&side->completions) <= 2 * slots + 1);
    /* Node 0 is the one that was called. */
    assert_true(kind == RELAY_FLOW_RECEIVE || peer == 0 || side->has_heard);
    grants += kind == RELAY_FLOW_GRANT;
    return 0;
}

/* The device reads a slot only now, so one that was reused too early arrives wrong. */
static bool transmit(unsigned node)
{
    struct side *from = &sides[node], *to = &sides[!node];
    if (!length(&from->sends))
        return false;
    assert_true(length(&to->receives) > 0);
    struct work send = pop(&from->sends), receive = pop(&to->receives);
    assert_true(send.size <= receive.size);
    memcpy(receive.bytes, send.bytes, send.size);
    push(&to->completions, (struct work){RELAY_FLOW_RECEIVE, NULL, send.size});
    push(&from->unacknowledged, send);
    to->relay_awake = to->has_heard = true;
    return true;
}

static bool acknowledge(unsigned node)
{
    struct side *side = &sides[node];
    if (!length(&side->unacknowledged))
        return false;
    push(&side->completions, pop(&side->unacknowledged));
    side->relay_awake |= side->awaits_sends;
    return true;
}

static bool run_relay(unsigned node)
{
    struct side *side = &sides[node];
    if (!side->relay_awake)
        return false;
    side->awaits_sends = relay_flow_awaits_sends(&side->flow);
    bool busy = length(&side->completions) > 0;
    for (unsigned batch = 1 + below(4); batch && length(&side->completions); batch--) {
        struct work done = pop(&side->completions);
        side->node_woken |= relay_flow_complete(&side->flow, done.kind, done.size);
    }
    side->relay_awake = relay_flow_advance(&side->flow) || busy;
    assert_int_equal(side->flow.error, 0);
    return true;
}

static char byte_at(unsigned sender, size_t position)
{
    return (char)(position % 251 + position / 251 + sender);
}

static void write_offered(unsigned node)
{
    static char bytes[40 * SLOT_SIZE];
    struct side *side = &sides[node];
    size_t size = BASE_MIN(side->offered - side->written, sizeof bytes), cut = below((unsigned)size + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(node, side->written + i);
    struct iovec parts[] = {{bytes, cut}, {NULL, 0}, {bytes + cut, size - cut}};
    size_t taken = job_rings_write(side->rings, !node, parts, BASE_COUNT(parts));
    side->written += taken;
    side->relay_awake |= taken > 0;
    side->awaits_room = side->written != side->offered;
}

static bool send_message(unsigned node)
{
    struct side *side = &sides[node];
    if (side->offered == side->wanted)
        return false;
    size_t size = 1 + below(below(8) ? SLOT_SIZE : 40 * SLOT_SIZE);
    side->offered = BASE_MIN(side->offered + size, side->wanted);
    if (!side->awaits_room)
        write_offered(node);
    return true;
}

static bool serve(unsigned node)
{
    struct side *side = &sides[node];
    const struct job_ring *ring = &side->rings->peers[!node];
    if (!side->node_woken)
        return false;
    side->node_woken = false;
    if (side->awaits_room)
        write_offered(node);
    while (ring->taken != ring->arrived) {
        char bytes[3 * SLOT_SIZE];
        size_t got = job_rings_read(side->rings, !node, bytes, 1 + below(sizeof bytes));
        for (size_t i = 0; i < got; i++)
            assert_int_equal(bytes[i], byte_at(!node, side->read++));
        side->relay_awake |= job_rings_credits_due(side->rings, !node);
    }
    return true;
}

static void open_sides(uint32_t slot_count)
{
    for (unsigned node = 0; node < 2; node++) {
        struct job_rings_shape shape = {node, 2, slot_count, SLOT_SIZE};
        free(sides[node].rings);
        sides[node] = (struct side){.relay_awake = true,
                                    .rings = aligned_alloc(JOB_RINGS_LINE, job_rings_size(&shape))};
        memset(sides[node].rings, 0, job_rings_size(&shape));
        sides[node].rings->shape = shape;
        sides[node].flow = relay_flow_open(sides[node].rings, !node, post);
    }
}

/* As if so many slots had gone each way. */
static void age(uint32_t slots)
{
    for (unsigned node = 0; node < 2; node++) {
        struct job_ring *ring = &sides[node].rings->peers[!node];
        struct relay_flow *flow = &sides[node].flow;
        ring->filled = ring->taken = ring->sent = ring->arrived = flow->sends = flow->spent = slots;
        ring->granted += slots;
        flow->receives += slots;
        flow->allowance += slots;
    }
}

/* Until nobody has anything to do. Each party has a speed of its own. */
static void run(void)
{
    static bool (*const parties[])(unsigned) = {transmit, acknowledge, run_relay, send_message, serve};
    unsigned slowness[2 * BASE_COUNT(parties)];
    for (size_t i = 0; i < BASE_COUNT(slowness); i++)
        slowness[i] = below(3) ? 1 + below(3) : 1 + below(60);
    for (unsigned rounds = 0, quiet = 0; quiet < 2; rounds++) {
        assert_true(rounds < 1000000);
        bool busy = false;
        for (size_t i = 0; i < BASE_COUNT(slowness); i++) {
            if (quiet || below(slowness[i]) == 0)
                busy |= parties[i / 2](i % 2);
        }
        quiet = busy ? 0 : quiet + 1;
    }
}

static void every_byte_arrives_into_a_posted_receive(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < SEEDS; trial++) {
        seed = trial;
        open_sides(8U << below(3));
        age(below(2) ? 0 : -64U);
        for (unsigned node = 0; node < 2; node++)
            sides[node].wanted = below(4) ? below(20000) : 0;
        run();
        if (sides[0].read != sides[1].wanted || sides[1].read != sides[0].wanted)
            fail_msg("seed %u: stuck after %zu and %zu bytes", trial, sides[0].read, sides[1].read);
    }
}

static void answers_carry_the_credits(void **state)
{
    (void)state;
    open_sides(8);
    run();
    grants = 0;
    for (unsigned turn = 0; turn < 200; turn++) {
        sides[turn % 2].wanted++;
        run();
    }
    assert_int_equal(sides[0].read + sides[1].read, 200);
    assert_int_equal(grants, 0);
}

static void malformed_slots_are_refused(void **state)
{
    (void)state;
    static const struct {
        uint32_t length, size, allowance;
    } cases[] = {{7, -1U, 8}, {16, 9, 8},  {16, 7, 8}, {SLOT_SIZE + 8, SLOT_SIZE, 8},
                 {16, 8, 9},  {16, 8, -1U}};
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        open_sides(8);
        *job_rings_incoming(sides[0].rings, 1, 0) = (struct job_slot){cases[i].size, cases[i].allowance};
        assert_false(relay_flow_complete(&sides[0].flow, RELAY_FLOW_RECEIVE, cases[i].length));
        assert_int_equal(sides[0].flow.error, EPROTO);
        assert_int_equal(sides[0].rings->peers[1].arrived, 0);
    }
}

static void rings_fit_the_usual_limit(void **state)
{
    (void)state;
    for (unsigned nodes = 2; nodes <= 64; nodes++) {
        struct job_rings_shape shape = {.node_count = nodes};
        assert_true(relay_flow_fit(&shape, 8 << 20));
        assert_true(job_rings_size(&shape) < 8 << 20);
        assert_true(shape.slot_count >= 8 && (shape.slot_count & (shape.slot_count - 1)) == 0);
        assert_int_equal(shape.slot_size % JOB_RINGS_LINE, 0);
        assert_true(relay_flow_fit(&shape, relay_flow_least_memory(nodes)));
        assert_false(relay_flow_fit(&shape, relay_flow_least_memory(nodes) - 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_arrives_into_a_posted_receive),
        cmocka_unit_test(answers_carry_the_credits),
        cmocka_unit_test(malformed_slots_are_refused),
        cmocka_unit_test(rings_fit_the_usual_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
