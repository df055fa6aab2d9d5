/* Two nodes that repeat their phases, with all messages delivered before a thread goes on. */
#include "node/coherence/simulation.h"
#include "support/unit.h"

enum {
    PAGES = 64,
    ROWS = 16,
    WIDTH = 4,
    PLANES = 64,
    ROUNDS = 600,
    COMPUTE_NS = 100000
};

static void begin(struct world *world, uint64_t key)
{
    for (struct node *node = world->nodes; node < world->nodes + 2; node++)
        coherence_plan_stop(&node->threads->plan, world->now);
    for (struct node *node = world->nodes; node < world->nodes + 2; node++)
        world_begin_phase(node, node->threads, key);
    world_settle(world);
}

static void touch(struct world *world, unsigned node, unsigned first, unsigned count,
                  enum coherence_right right)
{
    world->now += COMPUTE_NS;
    for (unsigned page = first; page < first + count; page++)
        world_touch(world, node, FIRST_PAGE + page, right);
}

static unsigned faults(const struct world *world)
{
    return world->nodes[0].threads->faults + world->nodes[1].threads->faults;
}

/* One phase, in which node 0 writes one of several arrays in turn, and node 1 reads the one before. */
static void rotate(struct world *world, unsigned arrays, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        begin(world, 1);
        touch(world, 0, round % arrays * ROWS, WIDTH, COHERENCE_WRITE);
        touch(world, 1, (round + arrays - 1) % arrays * ROWS, WIDTH, COHERENCE_READ);
    }
}

static void arrays_that_swap_roles_stop_faulting(void **state)
{
    (void)state;
    for (unsigned arrays = 2; arrays <= 4; arrays++) {
        struct world *world = world_create(2, PAGES, 0, 1);
        rotate(world, arrays, ROUNDS);
        unsigned before = faults(world);
        uint64_t sent = world->pages_sent;
        rotate(world, arrays, ROUNDS);
        /* Without a plan, every page would fault on both nodes. */
        assert_in_range(faults(world) - before, 1, ROUNDS * 2 * WIDTH / 50);
        assert_int_equal(world->pages_sent - sent, ROUNDS * WIDTH);
        world_destroy(world);
    }
}

static void write_then_read(struct world *world, unsigned rounds, unsigned pages_read)
{
    for (unsigned round = 0; round < rounds; round++) {
        begin(world, 1);
        touch(world, 0, 0, WIDTH, COHERENCE_WRITE);
        begin(world, 2);
        touch(world, 1, 0, pages_read, COHERENCE_READ);
    }
}

static void a_need_that_ends_is_dropped(void **state)
{
    (void)state;
    struct world *world = world_create(2, PAGES, 0, 1);
    write_then_read(world, ROUNDS, WIDTH);
    assert_in_range(faults(world), 1, ROUNDS / 4);
    write_then_read(world, ROUNDS, 0);
    uint64_t messages = world->messages;
    write_then_read(world, ROUNDS, 0);
    assert_int_equal(world->messages, messages);
    world_destroy(world);
}

/* Node 1 writes the page at the start of each phase and node 0 at its end, so node 0 must wait its turn. */
static void a_contested_page_travels_no_more_than_it_must(void **state)
{
    (void)state;
    struct world *world = world_create(2, PAGES, 0, 1);
    for (unsigned round = 0; round < ROUNDS; round++) {
        begin(world, 1);
        touch(world, 1, 0, 1, COHERENCE_WRITE);
        touch(world, 0, 0, 1, COHERENCE_WRITE);
    }
    assert_in_range(world->pages_sent, 2 * ROUNDS - 1, 2 * ROUNDS + ROUNDS / 20);
    world_destroy(world);
}

/* Node 0 learns to fetch a page that node 1 later takes to writing first. */
static void a_page_that_becomes_contested_is_left_alone(void **state)
{
    (void)state;
    struct world *world = world_create(2, PAGES, 0, 1);
    uint64_t sent = 0;
    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        sent = round == ROUNDS ? world->pages_sent : sent;
        begin(world, 1);
        touch(world, 1, 0, round >= ROUNDS, COHERENCE_WRITE);
        touch(world, 0, 0, 1, COHERENCE_WRITE);
        begin(world, 2);
        touch(world, 1, 0, 1, COHERENCE_WRITE);
    }
    assert_in_range(world->pages_sent - sent, 2 * ROUNDS, 2 * ROUNDS + ROUNDS / 20);
    world_destroy(world);
}

/* As in a solver that sweeps along the last dimension: each plane has a page in which two shares meet. Node 1
 * uses those at the start of the phase, and node 0 at its end. */
static void sweep_planes(struct world *world, unsigned rounds, bool delayed)
{
    for (unsigned round = 0; round < rounds; round++) {
        begin(world, 1);
        for (unsigned turn = 0; turn < 2; turn++) {
            world->now += turn ? COMPUTE_NS : 0;
            for (unsigned plane = 0; plane < PLANES; plane++)
                world_touch(world, turn == delayed, FIRST_PAGE + plane * ROWS, COHERENCE_WRITE);
        }
    }
}

static void boundary_pages_change_hands_together(void **state)
{
    (void)state;
    struct world *world = world_create(2, PLANES * ROWS, 0, 1);
    sweep_planes(world, ROWS, false);
    for (unsigned delays = 0; delays < 2; delays++) {
        unsigned before = faults(world);
        uint64_t sent = world->pages_sent;
        sweep_planes(world, ROWS, false);
        assert_in_range(faults(world) - before, ROWS, 3 * ROWS);
        assert_int_equal(world->pages_sent - sent, 2 * PLANES * ROWS);
        /* One phase in the other order does not spoil the plan. */
        sweep_planes(world, 1, true);
        sweep_planes(world, 1, false);
    }
    world_destroy(world);
}

static void scatter(struct world *world, unsigned rounds, unsigned pages_read)
{
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned node = 0; node < 2; node++) {
            begin(world, 1 + node);
            for (unsigned page = 0; page < (node ? pages_read : MOST_PAGES); page += 2)
                touch(world, node, page, 1, node ? COHERENCE_READ : COHERENCE_WRITE);
        }
    }
}

static void a_phase_may_need_thousands_of_runs(void **state)
{
    (void)state;
    struct world *world = world_create(2, MOST_PAGES, 0, 1);
    scatter(world, 3, MOST_PAGES);
    unsigned before = faults(world);
    scatter(world, 4, MOST_PAGES);
    assert_in_range(faults(world) - before, 1, 4 * MOST_PAGES / 2 / 100);
    world_destroy(world);
}

/* As in a multigrid solver, whose routines run on one level after another. */
static void levels_of_one_phase_stay_apart(void **state)
{
    (void)state;
    struct world *world = world_create(2, PAGES, 0, 1);
    unsigned before = 0;
    uint64_t sent = 0;
    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        before = round == ROUNDS ? faults(world) : before;
        sent = round == ROUNDS ? world->pages_sent : sent;
        for (unsigned step = 0; step < 2 * WIDTH; step++) {
            begin(world, 1);
            touch(world, step / WIDTH, step % WIDTH * ROWS, ROWS >> step % WIDTH, COHERENCE_WRITE);
        }
    }
    assert_int_equal(world->pages_sent - sent, ROUNDS * 2 * (16 + 8 + 4 + 2));
    assert_in_range(faults(world) - before, 1, (world->pages_sent - sent) / 100);
    world_destroy(world);
}

static void random_accesses_are_seldom_fetched_ahead(void **state)
{
    (void)state;
    struct world *world = world_create(2, MOST_PAGES, 0, 1);
    uint64_t random = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        begin(world, 1);
        for (unsigned i = 0; i < 40; i++)
            touch(world, i % 2, unit_random(&random) % MOST_PAGES, 1, COHERENCE_WRITE);
    }
    uint64_t prefetched = world->nodes[0].shards->prefetched_pages + world->nodes[1].shards->prefetched_pages;
    assert_in_range(prefetched, 0, faults(world) / 50);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_that_swap_roles_stop_faulting),
        cmocka_unit_test(a_need_that_ends_is_dropped),
        cmocka_unit_test(a_contested_page_travels_no_more_than_it_must),
        cmocka_unit_test(a_page_that_becomes_contested_is_left_alone),
        cmocka_unit_test(boundary_pages_change_hands_together),
        cmocka_unit_test(a_phase_may_need_thousands_of_runs),
        cmocka_unit_test(levels_of_one_phase_stay_apart),
        cmocka_unit_test(random_accesses_are_seldom_fetched_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
