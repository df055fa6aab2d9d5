/* Two ends of a link, whose posts a seeded scheduler delays. The device asserts what a real one would punish:
 * a note without a receive, a full queue, and bytes that change before they are read. */
#include "node/transport/flow.h"
#include "common/base/compiler.h"
#include "support/unit.h"
#include "tools/fabric/shape.h"

#include <string.h>

enum {
    RING = 4096,
    LONGEST_MESSAGE = 3 * RING / 4,
    MESSAGES = 3000
};

struct end {
    struct transport_flow flow;
    char incoming[RING], staging[RING];
    /* Each is posted, lands, has its note polled by the peer, and completes, in that order or the last two
     * swapped. */
    struct job_fabric_post posts[JOB_FABRIC_REQUESTS];
    unsigned posted, landed, polled, completed;
    unsigned sent, received; /* whole messages */
    size_t unsent;           /* of the next */
    uint64_t written, read;
};

/* The bytes of the stream, which can be pinned since they never change. */
static char pattern[251 + RING];

static size_t length_of(unsigned message, unsigned longest)
{
    uint64_t random = message + 1;
    return 1 + unit_random(&random) % longest;
}

static void post(struct end *end, struct job_fabric_post *work)
{
    transport_flow_seal(&end->flow, work);
    assert_true(end->flow.requests - end->flow.completed < JOB_FABRIC_REQUESTS);
    end->posts[end->posted++ % JOB_FABRIC_REQUESTS] = *work;
}

static void send_some(struct end *end, unsigned longest, uint64_t *random)
{
    if (end->sent == MESSAGES || !transport_flow_room(&end->flow))
        return;
    end->unsent = end->unsent ? end->unsent : length_of(end->sent, longest);
    size_t left = BASE_MIN(end->unsent, transport_flow_room(&end->flow));
    end->unsent -= left;
    end->sent += !end->unsent;
    struct job_fabric_post work = {0};
    for (unsigned part = 0; part < 4; part++) {
        size_t size = part == 3 ? left : unit_random(random) % (left + 1);
        transport_flow_put(&end->flow, &work, pattern + end->written % 251, size,
                           part == 2 && unit_random(random) % 8 == 0);
        end->written += size;
        left -= size;
    }
    post(end, &work);
}

static void land(struct end *from, struct end *to)
{
    const struct job_fabric_post *work = &from->posts[from->landed++ % JOB_FABRIC_REQUESTS];
    assert_true(from->landed - from->polled <= JOB_FABRIC_NOTES);
    assert_true(work->write_count <= JOB_FABRIC_MOST_WRITES);
    for (const struct job_fabric_write *write = work->writes; write < work->writes + work->write_count;
         write++) {
        assert_true(write->offset + write->size <= RING);
        memcpy(to->incoming + write->offset, write->bytes, write->size);
    }
}

/* Only whole messages are consumed. */
static void receive(struct end *end, unsigned longest)
{
    for (size_t size; (size = length_of(end->received, longest)) <= transport_flow_unread(&end->flow);) {
        size_t offset = (size_t)(transport_flow_next(&end->flow) - end->incoming);
        for (size_t i = 0; i < size; i++)
            if (end->incoming[(offset + i) % RING] != pattern[(end->read + i) % 251])
                fail();
        end->read += size;
        end->flow.own.consumed += (uint32_t)size;
        end->received++;
    }
}

static void step(struct end *end, struct end *peer, unsigned longest, unsigned eagerness, uint64_t *random)
{
    unsigned choice = unit_random(random) % (4 + eagerness);
    if (choice == 0 && end->landed < end->posted) {
        land(end, peer);
    } else if (choice == 1 && peer->polled < peer->landed) {
        assert_true(
            transport_flow_take_note(&end->flow, peer->posts[peer->polled++ % JOB_FABRIC_REQUESTS].note));
    } else if (choice == 2 && end->completed < end->landed) {
        const struct job_fabric_post *work = &end->posts[end->completed++ % JOB_FABRIC_REQUESTS];
        end->flow.completed = work->is_signalled ? work->ticket : end->flow.completed;
    } else if (choice == 3) {
        receive(end, longest);
        if (transport_flow_owes(&end->flow))
            post(end, &(struct job_fabric_post){0});
    } else if (choice > 3) {
        send_some(end, longest, random);
    }
}

/* Its counters are about to wrap round. */
static void open_end(struct end *end)
{
    struct job_fabric_note start = {UINT32_MAX - 999, UINT32_MAX - 999, UINT32_MAX - 99};
    *end = (struct end){.flow = {.rings = {end->incoming, end->staging, RING},
                                 .own = start,
                                 .told = start,
                                 .peer = start,
                                 .notes_sent = start.notes}};
}

static void floods_both_ways_arrive_whole_and_then_fall_silent(void **state)
{
    (void)state;
    static struct end ends[2];
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % 251);
    for (uint64_t seed = 1; seed <= 12; seed++) {
        unsigned longest = seed % 2 ? LONGEST_MESSAGE : 24, eagerness = 1 + seed % 3 * 4;
        uint64_t random = seed;
        open_end(&ends[0]);
        open_end(&ends[1]);
        assert_int_equal(transport_flow_longest(&ends[0].flow), LONGEST_MESSAGE);
        for (unsigned steps = 0, quiet = 0; quiet < 2000; steps++) {
            assert_true(steps < 1000 * MESSAGES);
            unsigned side = unit_random(&random) % 2, posted = ends[side].posted;
            step(&ends[side], &ends[!side], longest, eagerness, &random);
            bool is_over = ends[0].received == MESSAGES && ends[1].received == MESSAGES;
            quiet = is_over && posted == ends[side].posted ? quiet + 1 : 0;
        }
    }
}

static void impossible_notes_are_refused(void **state)
{
    (void)state;
    struct transport_flow flow = {.rings.size = RING};
    assert_false(transport_flow_take_note(&flow, (struct job_fabric_note){.written = RING + 1}));
    assert_false(transport_flow_take_note(&flow, (struct job_fabric_note){.consumed = 1}));
    assert_false(transport_flow_take_note(&flow, (struct job_fabric_note){.notes = 1}));
    assert_true(transport_flow_take_note(&flow, (struct job_fabric_note){.written = RING}));
    assert_false(transport_flow_take_note(&flow, (struct job_fabric_note){.written = RING - 1}));
}

static void rings_fit_the_locked_memory(void **state)
{
    (void)state;
    struct fabric_shape two = {.node_count = 2, .channel_count = 1};
    struct fabric_shape most = {.node_count = JOB_MAX_NODES, .channel_count = 1};
    assert_int_equal(fabric_shape_ring_size(&two, UINT64_MAX), FABRIC_MOST_RING);
    assert_int_equal(fabric_shape_ring_size(&two, 8 << 20), 2 << 20);
    assert_int_equal(fabric_shape_ring_size(&most, UINT64_MAX), FABRIC_GOOD_RING);
    assert_int_equal(fabric_shape_ring_size(&most, fabric_shape_memory(&most, FABRIC_LEAST_RING)),
                     FABRIC_LEAST_RING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floods_both_ways_arrive_whole_and_then_fall_silent),
        cmocka_unit_test(impossible_notes_are_refused),
        cmocka_unit_test(rings_fit_the_locked_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
