/* What read-ahead fetches for common patterns, with all messages delivered before a thread goes on. */
#include "node/coherence/simulation.h"
#include "support/unit.h"

enum {
    HALF = MOST_PAGES / 2,
    MOST_AHEAD = 256,
    PRICE = 16 /* of a fault, in pages, until it has been measured */
};

static void touch_byte(struct world *world, unsigned node, uint64_t byte, enum coherence_right right,
                       uint64_t instruction)
{
    struct thread *thread = world->nodes[node].threads;
    thread->offset = byte % PAGE_BYTES;
    thread->instruction = 2 * instruction + right;
    world_touch(world, node, FIRST_PAGE + byte / PAGE_BYTES, right);
}

static void touch(struct world *world, unsigned node, uint64_t page, enum coherence_right right)
{
    touch_byte(world, node, page * PAGE_BYTES, right, 0);
}

static void sweep(struct world *world, unsigned node, unsigned first, unsigned end,
                  enum coherence_right right)
{
    for (unsigned page = first; page < end; page++)
        touch(world, node, page, right);
}

/* Also starts the counts afresh. */
static void begin_phase(struct world *world, uint64_t key)
{
    world->pages_sent = world->messages = 0;
    for (struct node *node = world->nodes; node < world->nodes + world->node_count; node++) {
        coherence_readahead_begin_phase(&node->threads->ahead, key, world->node_count);
        node->threads->faults = 0;
    }
}

static struct world *filled_at_origin(unsigned nodes)
{
    struct world *world = world_create(nodes, MOST_PAGES, 0, MOST_AHEAD);
    sweep(world, 0, 0, MOST_PAGES, COHERENCE_WRITE);
    begin_phase(world, 1);
    return world;
}

static unsigned faults(const struct world *world, unsigned node)
{
    return world->nodes[node].threads->faults;
}

static unsigned writable(const struct world *world, unsigned node, unsigned first, unsigned end)
{
    unsigned count = 0;
    for (unsigned page = first; page < end; page++)
        count += world->nodes[node].mapped[page] == COHERENCE_WRITE;
    return count;
}

static void a_sweep_overshoots_by_the_root_of_its_length(void **state)
{
    (void)state;
    for (unsigned root = 1; root < 56; root += 3) {
        struct world *world = filled_at_origin(2);
        sweep(world, 1, 0, root * root, COHERENCE_READ);
        assert_in_range(faults(world, 1), 1, 4 + root / 2);
        assert_in_range(world->pages_sent - root * root, 0, 6 * (root - 1));
        world_destroy(world);
    }
}

static void many_sweeps_go_on_at_once(void **state)
{
    (void)state;
    enum {
        SWEEPS = 128,
        LENGTH = MOST_PAGES / SWEEPS
    };
    struct world *world = filled_at_origin(2);
    for (unsigned step = 0; step < LENGTH; step++)
        for (unsigned each = 0; each < SWEEPS; each++)
            touch_byte(world, 1, (uint64_t)(each * LENGTH + step) * PAGE_BYTES, COHERENCE_WRITE, each);
    assert_in_range(faults(world, 1), SWEEPS, 6 * SWEEPS);
    world_destroy(world);
}

static void a_sweep_stops_where_another_node_began(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    sweep(world, 1, 0, MOST_PAGES, COHERENCE_WRITE);
    begin_phase(world, 2);
    sweep(world, 0, HALF, MOST_PAGES, COHERENCE_WRITE);
    sweep(world, 0, 0, HALF, COHERENCE_WRITE);
    begin_phase(world, 3);
    /* The two shares meet within a page. */
    sweep(world, 1, 0, HALF + 1, COHERENCE_WRITE);
    assert_int_equal(world->pages_sent, HALF + 1);
    world_destroy(world);
}

static void first_touch_leaves_the_neighbour_its_share(void **state)
{
    (void)state;
    struct world *world = world_create(3, MOST_PAGES, 0, MOST_AHEAD);
    for (unsigned step = 0; step < 1900; step++) {
        touch(world, 1, 100 + step, COHERENCE_WRITE);
        touch(world, 2, 2000 + step, COHERENCE_WRITE);
    }
    assert_in_range(faults(world, 1), 1, 12);
    assert_int_equal(writable(world, 2, 2000, 3900), 1900);
    assert_int_equal(world->pages_sent, 0);
    world_destroy(world);
}

/* Returns how many pages a write takes, in memory that is to have huge pages. */
static uint64_t first_touch_in_huge_memory(struct world *world, unsigned node, uint64_t page)
{
    struct node *own = &world->nodes[node];
    struct coherence_miss miss = {
        .page = page, .page_size = PAGE_BYTES, .right = COHERENCE_WRITE, .huge = true};
    const struct coherence_guesses *guesses =
        coherence_protocol_guess(world_shard(own, page), &own->threads->ahead, miss);
    return guesses->count ? guesses->runs[0].end - guesses->runs[0].first : 1;
}

static void first_touch_takes_a_huge_page_only_if_all_of_it_is_free(void **state)
{
    (void)state;
    struct world *world = world_create(2, MOST_PAGES, 0, MOST_AHEAD);
    world_touch(world, 1, 2047, COHERENCE_WRITE);
    assert_int_equal(first_touch_in_huge_memory(world, 0, 1100), 512);
    assert_int_equal(first_touch_in_huge_memory(world, 0, 1600), 1);
    assert_int_equal(first_touch_in_huge_memory(world, 0, FIRST_PAGE + 5), 1);
    assert_int_equal(first_touch_in_huge_memory(world, 1, 3000), 1);
    world_destroy(world);
}

static void a_sweep_that_updates_asks_for_ownership(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    unsigned copies = 0;
    for (unsigned page = 0; page < MOST_PAGES; page++) {
        touch(world, 1, page, COHERENCE_READ);
        copies += world->nodes[1].mapped[page] == COHERENCE_READ;
        touch(world, 1, page, COHERENCE_WRITE);
    }
    assert_in_range(copies, 1, 16);
    world_destroy(world);
}

static void reading_zeros_is_no_update(void **state)
{
    (void)state;
    struct world *world = world_create(2, MOST_PAGES, 0, MOST_AHEAD);
    for (unsigned page = 0; page < MOST_PAGES; page++) {
        touch(world, 1, page, COHERENCE_READ);
        assert_int_equal(world->nodes[1].threads->ahead.guesses.right, COHERENCE_READ);
    }
    world_destroy(world);
}

enum {
    PLANES = 32,
    LINES = 120,
    LINE = 4200, /* bytes, so that no two planes are aligned alike */
    PLANE_PAGES = LINES * LINE / PAGE_BYTES
};

/* Updates lines `first` up to `end` of each plane, with the planes in the innermost loop. */
static void across_planes(struct world *world, unsigned node, unsigned first, unsigned end)
{
    for (uint64_t byte = (uint64_t)first * LINE; byte < (uint64_t)end * LINE; byte += LINE / 4)
        for (enum coherence_right right = COHERENCE_READ; right <= COHERENCE_WRITE; right++)
            for (uint64_t plane = 0; plane < PLANES; plane++)
                touch_byte(world, node, plane * LINES * LINE + byte, right, 1);
}

static void a_stride_fetches_one_share_of_each_plane(void **state)
{
    (void)state;
    for (unsigned nodes = 2; nodes <= 4; nodes++) {
        struct world *world = filled_at_origin(nodes);
        across_planes(world, 1, LINES / nodes, 2 * LINES / nodes);
        unsigned share = PLANES * LINES * LINE / PAGE_BYTES / nodes;
        assert_in_range(faults(world, 1), 1, 2 * PLANES);
        assert_in_range(world->pages_sent, share, share + 2 * PLANES);

        /* The origin takes its planes back, and finds every other part of them in place. */
        begin_phase(world, 2);
        sweep(world, 0, 0, PLANES * PLANE_PAGES, COHERENCE_WRITE);
        assert_in_range(faults(world, 0), 1, nodes == 2 ? 2 * PLANES : 6 * PLANES);
        world_destroy(world);
    }
}

static void a_narrow_stride_stays_narrow(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    across_planes(world, 1, 10, 13);
    assert_in_range(world->pages_sent, 3 * PLANES, 8 * PLANES);
    world_destroy(world);
}

/* Without a guard, each fault would take the whole column from the other node. */
static void a_contested_column_moves_page_by_page(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    for (unsigned step = 0; step < 20 * PLANES; step++)
        for (unsigned node = 0; node < 2; node++)
            touch(world, node, (uint64_t)(step % PLANES) * PLANE_PAGES, COHERENCE_WRITE);
    assert_in_range(world->pages_sent, 1, 2 * 20 * PLANES + 2 * PLANES);
    world_destroy(world);
}

static void scatter(struct world *world, unsigned node, unsigned count, enum coherence_right right,
                    uint64_t *random)
{
    for (unsigned i = 0; i < count; i++)
        touch_byte(world, node, unit_random(random) % ((uint64_t)MOST_PAGES * PAGE_BYTES), right, 1);
}

static void scattered_reads_fetch_what_a_fault_is_worth(void **state)
{
    (void)state;
    enum {
        PAGE_NS = 4000
    };
    for (unsigned price = 2; price <= 128; price *= 4) {
        struct world *world = filled_at_origin(2);
        struct coherence_readahead *ahead = &world->nodes[1].threads->ahead;
        uint64_t random = price;
        for (unsigned i = 0; i < 100; i++) {
            /* Some waits are much longer, which must not pass for a slow link. */
            coherence_readahead_measure(ahead, (uint64_t)price * PAGE_NS, 1);
            coherence_readahead_measure(ahead, (uint64_t)(price + 63 + (i % 10 == 1) * 1000) * PAGE_NS, 64);
        }
        scatter(world, 1, 10, COHERENCE_READ, &random);
        assert_in_range(world->pages_sent, 10, 10 * 2 * price);
        scatter(world, 1, 4 * MOST_PAGES, COHERENCE_READ, &random);
        assert_in_range(faults(world, 1), 1, MOST_PAGES / price + 8);
        world_destroy(world);
    }
}

static void scattered_writes_take_back_copies_but_no_ownership(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    uint64_t random = 1;
    scatter(world, 1, 2000, COHERENCE_READ, &random);
    begin_phase(world, 2);
    scatter(world, 0, 2000, COHERENCE_WRITE, &random);
    assert_in_range(faults(world, 0), 1, MOST_PAGES / PRICE);
    begin_phase(world, 3);
    scatter(world, 1, 100, COHERENCE_WRITE, &random);
    assert_in_range(world->pages_sent, 90, 110);
    world_destroy(world);
}

static void one_slow_wait_does_not_end_bulk_copies(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    struct coherence_readahead *ahead = &world->nodes[1].threads->ahead;
    coherence_readahead_measure(ahead, 50000, 1);
    coherence_readahead_measure(ahead, 20000000, 16);
    uint64_t random = 1;
    for (unsigned i = 0; i < 4 * MOST_PAGES; i++) {
        uint64_t before = world->pages_sent;
        scatter(world, 1, 1, COHERENCE_READ, &random);
        uint64_t pages = world->pages_sent - before;
        coherence_readahead_measure(ahead, 48000 + 2000 * pages, pages);
    }
    assert_in_range(faults(world, 1), 1, MOST_PAGES / 16);
    world_destroy(world);
}

static void scattered_faults_do_not_break_up_a_later_sweep(void **state)
{
    (void)state;
    struct world *world = filled_at_origin(2);
    uint64_t random = 1;
    scatter(world, 1, 4 * MOST_PAGES, COHERENCE_READ, &random);
    begin_phase(world, 2);
    sweep(world, 0, 0, MOST_PAGES, COHERENCE_WRITE);
    assert_in_range(faults(world, 0), 1, 40);
    world_destroy(world);
}

static void contested_data_is_copied_in_bulk_only_once(void **state)
{
    (void)state;
    enum {
        ROUNDS = 4000
    };
    struct world *world = filled_at_origin(2);
    uint64_t random = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        scatter(world, 1, 1, COHERENCE_READ, &random);
        scatter(world, 0, 1, COHERENCE_WRITE, &random);
    }
    assert_in_range(world->pages_sent, 1, MOST_PAGES + ROUNDS * 5 / 4);
    world_destroy(world);
}

static void data_that_all_read_spreads_down_a_tree(void **state)
{
    (void)state;
    enum {
        NODES = 24
    };
    struct world *world = filled_at_origin(NODES);
    uint64_t random = 1;
    for (unsigned round = 0; round < 1000; round++)
        for (unsigned node = 1; node < NODES; node++)
            scatter(world, node, 1, COHERENCE_READ, &random);
    assert_in_range(world->pages_sent, (NODES - 2) * MOST_PAGES, NODES * MOST_PAGES);
    for (unsigned node = 0; node < NODES; node++)
        assert_in_range(world->nodes[node].pages_sent, 1, 5 * MOST_PAGES / 2);
    /* The simulation checks that no copy outlives this. */
    sweep(world, 5, 0, MOST_PAGES, COHERENCE_WRITE);
    world_destroy(world);
}

static void guess_at_origin(struct world *world, unsigned node, unsigned first, unsigned end)
{
    struct coherence_protocol *shard = world->nodes[node].shards;
    coherence_prefetch_add(&shard->prefetches,
                           (struct coherence_prefetch_request){.run = {FIRST_PAGE + first, FIRST_PAGE + end},
                                                               .right = COHERENCE_READ,
                                                               .guess = true});
    coherence_protocol_retry(shard, world->now);
    assert_true(world_deliver(world, node, 0));
}

/* Node 3 is to supply two pages. It still awaits the second when the owner invalidates the first. */
static void a_supplier_keeps_its_pages_until_it_has_sent_them(void **state)
{
    (void)state;
    enum {
        NODES = 32
    };
    struct world *world = world_create(NODES, 2, 0, 1);
    sweep(world, 0, 0, 2, COHERENCE_WRITE);
    sweep(world, 1, 0, 2, COHERENCE_READ);
    sweep(world, 2, 0, 2, COHERENCE_READ);
    touch(world, 3, 0, COHERENCE_READ);
    guess_at_origin(world, 3, 1, 2);
    for (unsigned node = 4; node < NODES; node++)
        guess_at_origin(world, node, 0, 2);
    struct thread *writer = world->nodes[0].threads;
    writer->pages[0] = FIRST_PAGE;
    writer->page_count = 1;
    assert_false(world_step(world->nodes, writer));
    while (world_deliver(world, 0, 3))
        continue;
    assert_in_range(world->nodes[3].shards->deferred_count, 2, NODES);
    world_settle(world);
    assert_true(world_step(world->nodes, writer));
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_overshoots_by_the_root_of_its_length),
        cmocka_unit_test(many_sweeps_go_on_at_once),
        cmocka_unit_test(a_sweep_stops_where_another_node_began),
        cmocka_unit_test(first_touch_leaves_the_neighbour_its_share),
        cmocka_unit_test(first_touch_takes_a_huge_page_only_if_all_of_it_is_free),
        cmocka_unit_test(a_sweep_that_updates_asks_for_ownership),
        cmocka_unit_test(reading_zeros_is_no_update),
        cmocka_unit_test(a_stride_fetches_one_share_of_each_plane),
        cmocka_unit_test(a_narrow_stride_stays_narrow),
        cmocka_unit_test(a_contested_column_moves_page_by_page),
        cmocka_unit_test(scattered_reads_fetch_what_a_fault_is_worth),
        cmocka_unit_test(scattered_writes_take_back_copies_but_no_ownership),
        cmocka_unit_test(one_slow_wait_does_not_end_bulk_copies),
        cmocka_unit_test(scattered_faults_do_not_break_up_a_later_sweep),
        cmocka_unit_test(contested_data_is_copied_in_bulk_only_once),
        cmocka_unit_test(data_that_all_read_spreads_down_a_tree),
        cmocka_unit_test(a_supplier_keeps_its_pages_until_it_has_sent_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
