/* The simulation itself asserts, at every change of a mapping, that a writer is alone and that the contents
 * are the latest. */
#include "node/coherence/prefetch.h"
#include "node/coherence/simulation.h"
#include "support/unit.h"

#include <stdlib.h>

enum {
    HOLD_NS = 100000,
    STEP_NS = 1000,
    FEW_NODES = 8,
    FEW_THREADS = 3,
    FEW_PAGES = 24,
    STEP_LIMIT = 3000000
};

static void choose_instruction(const struct world *world, struct thread *thread, uint64_t *random)
{
    /* Sweeps and strides, between random accesses. */
    thread->instruction = unit_random(random) % 8 ? thread->instruction : unit_random(random) % 3;
    uint64_t next = (thread->pages[0] - FIRST_PAGE + 1 + thread->instruction) % world->page_count;
    thread->pages[0] =
        FIRST_PAGE + (unit_random(random) % 2 ? next : unit_random(random) % world->page_count);
    thread->pages[1] = FIRST_PAGE + unit_random(random) % world->page_count;
    thread->page_count = thread->pages[0] != thread->pages[1] && unit_random(random) % 4 == 0 ? 2 : 1;
    thread->right = unit_random(random) % (world->mostly_read ? 12 : 2) ? COHERENCE_READ : COHERENCE_WRITE;
}

static uint64_t supplies;

static void assert_at_rest(struct world *world)
{
    for (unsigned page = 0; page < world->page_count; page++) {
        unsigned owners = 0;
        struct job_nodes readers = {0}, copies = {0};
        for (unsigned i = 0; i < world->node_count; i++) {
            struct coherence_protocol *protocol = world_shard(&world->nodes[i], FIRST_PAGE + page);
            const struct coherence_page *entry = coherence_table_entry(protocol->table, FIRST_PAGE + page);
            assert_false(entry->busy || protocol->outstanding || protocol->busy_pages ||
                         protocol->deferred_count);
            assert_int_equal(entry->right, world->nodes[i].mapped[page]);
            owners += entry->owner == i;
            struct job_nodes listed = coherence_copies_of(protocol->table, FIRST_PAGE + page);
            job_nodes_join(&copies, &listed);
            if (entry->owner != i && entry->right != COHERENCE_NONE)
                job_nodes_add(&readers, i);
        }
        assert_int_equal(owners, 1);
        assert_true(job_nodes_equal(&copies, &readers));
        /* The origin knows of every page that no longer is its file's. */
        assert_true(!world->truth[page] ||
                    coherence_table_entry(&world->nodes[0].table, FIRST_PAGE + page)->written);
    }
}

static void pause_all(struct world *world, bool paused)
{
    for (unsigned i = 0; i < world->node_count; i++)
        for (unsigned shard = 0; shard < world->shard_count; shard++)
            coherence_protocol_pause(&world->nodes[i].shards[shard], paused, world->now);
}

/* As munmap does it. The threads may be anywhere in their faults. */
static void discard_a_page(struct world *world, uint64_t index)
{
    pause_all(world, true);
    world_settle(world);
    assert_at_rest(world);
    world->truth[index] = 0;
    for (unsigned i = 0; i < world->node_count; i++) {
        world->nodes[i].mapped[index] = COHERENCE_NONE;
        coherence_protocol_forget(world->nodes[i].shards,
                                  (struct coherence_run){FIRST_PAGE + index, FIRST_PAGE + index + 1});
    }
    pause_all(world, false);
}

/* Nearly all the queues of a large job are empty, so half of those that are not deliver at once. */
static void deliver_some(struct world *world, unsigned to, uint64_t *random)
{
    JOB_NODES_FOR_EACH (from, &world->nodes[to].senders)
        if (unit_random(random) % 2)
            world_deliver(world, from, to);
}

/* Mostly a page that is on loan here already, so that loans reach far. */
static void lend_or_return(struct node *node, unsigned to, uint64_t *random)
{
    uint64_t page = FIRST_PAGE + unit_random(random) % node->world->page_count;
    struct coherence_protocol *shard = world_shard(node, page);
    unsigned choice = unit_random(random) % 8;
    if (shard->loan_count && choice != 0)
        page = shard->loans[unit_random(random) % shard->loan_count].page;
    if (choice == 1)
        coherence_loan_end(shard, page);
    else
        coherence_loan_lend(shard, to, page, unit_random(random) % 2 ? COHERENCE_READ : COHERENCE_WRITE);
}

/* Each thread runs so many instructions. */
static void run_interleaving(uint64_t random, unsigned nodes, unsigned threads, unsigned pages,
                             unsigned instructions)
{
    unsigned unfinished = nodes * threads;
    /* A node of a large job waits so many times as long for its turn. */
    unsigned slowness = (nodes + FEW_NODES - 1) / FEW_NODES;
    struct world *world = world_create(nodes, pages, HOLD_NS, 1U << unit_random(&random) % 5);
    unsigned shards = 1 + unit_random(&random) % MOST_SHARDS;
    world->backed = unit_random(&random) % 3 == 0;
    /* Only then do copies pile up, so that their holders supply others. */
    world->mostly_read = unit_random(&random) % 2;
    world_divide(world, shards, unit_random(&random) % 4 + 2 * world->mostly_read);
    for (unsigned page = 0; world->mostly_read && !world->backed && page < pages; page++)
        world_touch(world, 0, FIRST_PAGE + page, COHERENCE_WRITE);
    world->nodes[0].threads->completed = 0;
    /* One link is slow, so that messages on others overtake it. */
    unsigned slow_from = unit_random(&random) % nodes, slow_to = unit_random(&random) % nodes;
    for (unsigned step = 0; unfinished; step++) {
        assert_true(step / slowness < STEP_LIMIT);
        world->now += STEP_NS / (1 + nodes / 128);
        unsigned here = unit_random(&random) % nodes, there = unit_random(&random) % nodes;
        unsigned choice = unit_random(&random) % 1000;
        struct node *node = &world->nodes[here];
        struct thread *thread = &node->threads[unit_random(&random) % threads];
        /* Among many threads, one that has woken would wait too long for its turn. */
        for (unsigned i = 0; threads > FEW_THREADS && i < threads; i++)
            thread = node->threads[i].state == WOKEN ? &node->threads[i] : thread;
        if (threads <= FEW_THREADS || unit_random(&random) % 16 == 0)
            world_tick(node);
        /* A large job as a whole prefetches, lends and discards as often as a small one. */
        if (choice >= 600 && step % slowness != 0)
            choice = 615;
        if (choice < 600 && nodes > FEW_NODES) {
            deliver_some(world, here, &random);
        } else if (choice < 600) {
            if (there != slow_from || here != slow_to || choice < 30)
                world_deliver(world, there, here);
        } else if (choice < 604) {
            uint64_t first = FIRST_PAGE + unit_random(&random) % pages;
            struct coherence_run run = {
                first, first + 1 + unit_random(&random) % (FIRST_PAGE + pages - first) % FEW_PAGES};
            coherence_prefetch_add(
                &node->shards[there % shards].prefetches,
                (struct coherence_prefetch_request){
                    run, choice % 2 || (world->mostly_read && there) ? COHERENCE_READ : COHERENCE_WRITE, true,
                    choice == 600, choice > 601});
        } else if (choice < 610) {
            if (thread->state == RUNNING)
                world_begin_phase(node, thread, 1 + choice % 2);
        } else if (choice < 615) {
            uint64_t page = FIRST_PAGE + unit_random(&random) % pages;
            if (coherence_protocol_discard(world->nodes[0].shards, (struct coherence_run){page, page + 1}))
                world->truth[page - FIRST_PAGE] = 0;
        } else if (choice < 935) {
            if (!thread->page_count && thread->completed < instructions)
                choose_instruction(world, thread, &random);
            /* In a large job any hold would end before the thread's next turn, so it runs on. */
            for (unsigned turn = 0; turn < (nodes > FEW_NODES ? 4 : 1); turn++)
                unfinished -= world_step(node, thread) && thread->completed == instructions;
        } else if (choice < 995 && there != here) {
            lend_or_return(node, there, &random);
        } else if (choice < 999 && thread->state == RUNNING && !thread->page_count) {
            for (unsigned shard = 0; shard < shards; shard++)
                coherence_protocol_release_holds(&node->shards[shard], &thread->access, world->now);
        } else if (choice == 999 && step % (8 * slowness * slowness) == 0) {
            discard_a_page(world, unit_random(&random) % pages);
        }
    }
    pause_all(world, true);
    world_settle(world);
    pause_all(world, false);
    world_settle(world);
    assert_at_rest(world);
    assert_int_equal(world->verbs[COHERENCE_LEND], world->verbs[COHERENCE_RETURN]);
    for (unsigned page = 0; page < pages; page++)
        world_touch(world, 0, FIRST_PAGE + page, COHERENCE_READ);
    supplies += world->supplies;
    world_destroy(world);
}

/* The first argument, if any, is the number of seeds. */
static uint64_t seed_count = 300;

static void random_interleavings_keep_one_writer_and_finish(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= seed_count; seed++) {
        uint64_t random = seed;
        unsigned nodes = 2 + unit_random(&random) % (FEW_NODES - 1),
                 threads = 1 + unit_random(&random) % FEW_THREADS;
        unsigned pages = 1 + unit_random(&random) % FEW_PAGES;
        run_interleaving(random, nodes, threads, pages, 40);
    }
    assert_in_range(supplies, seed_count / 4, UINT64_MAX);
}

/* ThreadSanitizer's calloc touches every node's sparse table, and the simulator has only one thread anyway.
 */
static void require_lazy_memory(void)
{
#ifdef __SANITIZE_THREAD__
    skip();
#endif
}

/* Once for every 300 seeds. */
static void large_jobs_keep_one_writer_and_finish(void **state)
{
    (void)state;
    require_lazy_memory();
    for (uint64_t seed = 1; seed <= (seed_count + 299) / 300; seed++) {
        run_interleaving(seed, 64, 64, 256, 3);
        run_interleaving(seed, JOB_MAX_NODES, 1, 512, 1);
    }
}

static void a_write_invalidates_the_copies_of_1023_nodes(void **state)
{
    (void)state;
    require_lazy_memory();
    struct world *world = world_create(JOB_MAX_NODES, 1, 0, 1);
    world_touch(world, 0, FIRST_PAGE, COHERENCE_WRITE);
    for (struct node *node = world->nodes + 1; node < world->nodes + JOB_MAX_NODES; node++) {
        node->threads->pages[0] = FIRST_PAGE;
        node->threads->page_count = 1;
        node->threads->right = COHERENCE_READ;
        world_step(node, node->threads);
    }
    world_settle(world);
    assert_int_equal(world->pages_sent, JOB_MAX_NODES - 1);
    assert_at_rest(world);
    uint64_t before = world->messages;
    world_touch(world, JOB_MAX_NODES - 1, FIRST_PAGE, COHERENCE_WRITE);
    /* A request and its answer, and an invalidation and its acknowledgement for each other reader. */
    assert_int_equal(world->messages - before, 2 + 2 * (JOB_MAX_NODES - 2));
    assert_at_rest(world);
    world_destroy(world);
}

static void lend(struct world *world, unsigned to, enum coherence_right right)
{
    coherence_loan_lend(world->nodes[(to - 1) / JOB_FAN_OUT].shards, to, FIRST_PAGE, right);
    world_settle(world);
}

static void take_turns(struct world *world, unsigned node)
{
    world_touch(world, node, FIRST_PAGE, COHERENCE_WRITE);
    for (unsigned child = node * JOB_FAN_OUT + 1;
         child <= (node + 1) * JOB_FAN_OUT && child < world->node_count; child++) {
        lend(world, child, COHERENCE_WRITE);
        take_turns(world, child);
    }
    coherence_loan_end(world->nodes[node].shards, FIRST_PAGE);
    world_settle(world);
}

static void loans_on_a_tree_spare_all_faults(void **state)
{
    (void)state;
    enum {
        NODES = 64
    };
    struct world *world = world_create(NODES, 1, HOLD_NS, 1);
    world_touch(world, 0, FIRST_PAGE, COHERENCE_WRITE);
    for (unsigned node = 1; node < NODES; node++) {
        lend(world, node, COHERENCE_READ);
        world_touch(world, node, FIRST_PAGE, COHERENCE_READ);
    }
    /* This write recalls them all. */
    take_turns(world, 0);
    assert_at_rest(world);
    assert_int_equal(world->truth[0], 1 + NODES);
    assert_int_equal(world->verbs[COHERENCE_RECALL], NODES - 1);
    for (struct node *node = world->nodes + 1; node < world->nodes + NODES; node++) {
        assert_int_equal(node->threads->faults, 0);
        assert_in_range(node->messages, 2, 2 + 3 * JOB_FAN_OUT);
    }
    world_destroy(world);
}

/* The link is much slower than the hold, so without extended holds each page would be gone before the other
 * came. */
static void store_across_two_pages(unsigned shards)
{
    struct world *world = world_create(2, 2, HOLD_NS, 1);
    world_divide(world, shards, 0);
    assert_true((world_shard(world->nodes, FIRST_PAGE) == world_shard(world->nodes, FIRST_PAGE + 1)) ==
                (shards == 1));
    for (unsigned step = 0;
         world->nodes[0].threads->completed < 50 || world->nodes[1].threads->completed < 50; step++) {
        assert_true(step < 1000000);
        world->now += HOLD_NS / 10;
        for (unsigned i = 0; i < 2; i++) {
            struct thread *thread = world->nodes[i].threads;
            thread->page_count = 2;
            thread->pages[i] = FIRST_PAGE;
            thread->pages[1 - i] = FIRST_PAGE + 1;
            thread->right = COHERENCE_WRITE;
            world_tick(&world->nodes[i]);
            world_step(&world->nodes[i], thread);
            for (unsigned letter = 0; step % 100 == i * 50 && letter < 2; letter++)
                world_deliver(world, 1 - i, i);
        }
    }
    for (unsigned i = 0; i < 2; i++)
        world->nodes[i].threads->page_count = 0;
    world_settle(world);
    world_destroy(world);
}

static void stores_across_two_pages_finish(void **state)
{
    (void)state;
    store_across_two_pages(1);
    store_across_two_pages(MOST_SHARDS);
}

/* Each of two nodes writes `pages` pages in turn, so many times. A message takes longer than a hold. */
static unsigned faults_of_loops(unsigned pages, unsigned writes)
{
    struct world *world = world_create(2, pages, HOLD_NS / 10, 1);
    struct thread *first = world->nodes[0].threads, *second = world->nodes[1].threads;
    for (unsigned step = 0; first->completed < writes || second->completed < writes; step++) {
        assert_true(step < STEP_LIMIT);
        world->now += STEP_NS;
        for (unsigned i = 0; i < 2; i++) {
            struct thread *thread = world->nodes[i].threads;
            thread->page_count = thread->completed < writes;
            thread->pages[0] = FIRST_PAGE + thread->completed % pages;
            thread->right = COHERENCE_WRITE;
            world_tick(&world->nodes[i]);
            world_step(&world->nodes[i], thread);
            while (step % 40 == i * 20 && world_deliver(world, 1 - i, i)) {
            }
        }
    }
    unsigned faults = first->faults + second->faults;
    world_settle(world);
    world_destroy(world);
    return faults;
}

/* Without a back-off, most writes would fault. */
static void loops_over_the_same_pages_take_turns(void **state)
{
    (void)state;
    assert_in_range(faults_of_loops(3, 20000), 1, 500);
    assert_in_range(faults_of_loops(32, 20000), 1, 2000);
}

static void a_thread_that_spins_between_its_faults_does_not_back_off(void **state)
{
    (void)state;
    struct world *world = world_create(2, 2, 0, 1);
    for (unsigned i = 0; i < 4; i++)
        world_touch(world, 1 - i / 2, FIRST_PAGE + i % 2, COHERENCE_WRITE);
    struct coherence_backoff spinning = {0}, thrashing = {0};
    uint64_t delay_ns = 0;
    for (unsigned i = 0; i < 100; i++) {
        uint64_t page = FIRST_PAGE + i % 2;
        assert_int_equal(coherence_backoff(&spinning, &world->nodes[1].table, 1, page, HOLD_NS, HOLD_NS), 0);
        delay_ns += coherence_backoff(&thrashing, &world->nodes[1].table, 1, page, HOLD_NS, 0);
    }
    assert_in_range(delay_ns, 100 * HOLD_NS, 4 * 100 * HOLD_NS);
    world_destroy(world);
}

static void a_held_page_stays_until_the_hold_ends(void **state)
{
    (void)state;
    struct world *world = world_create(2, 1, HOLD_NS, 1);
    world_touch(world, 1, FIRST_PAGE, COHERENCE_WRITE);
    uint64_t fetched = world->now;
    world_touch(world, 0, FIRST_PAGE, COHERENCE_WRITE);
    assert_int_equal(world->now, fetched + HOLD_NS);

    coherence_protocol_release_holds(world->nodes[0].shards, &world->nodes[0].threads->access, world->now);
    world_touch(world, 1, FIRST_PAGE, COHERENCE_WRITE);
    assert_int_equal(world->now, fetched + HOLD_NS);
    world_destroy(world);
}

static unsigned faults_of_sweep(struct world *world, unsigned node, bool rising, enum coherence_right right)
{
    unsigned before = world->nodes[node].threads->faults;
    /* As on a slow link, where windows grow fastest. */
    coherence_readahead_measure(&world->nodes[node].threads->ahead, 1000000, 1);
    coherence_readahead_measure(&world->nodes[node].threads->ahead, 1000000, 64);
    for (unsigned i = 0; i < world->page_count; i++)
        world_touch(world, node, FIRST_PAGE + (rising ? i : world->page_count - 1 - i), right);
    return world->nodes[node].threads->faults - before;
}

static void sweeps_move_in_long_runs(void **state)
{
    (void)state;
    struct world *world = world_create(3, MOST_PAGES, 0, 256);
    const unsigned few = MOST_PAGES / 256 + 8;
    assert_in_range(faults_of_sweep(world, 1, true, COHERENCE_WRITE), 1, few);
    assert_int_equal(world->pages_sent, 0);
    assert_in_range(faults_of_sweep(world, 2, false, COHERENCE_READ), 1, few);
    assert_int_equal(world->pages_sent, MOST_PAGES);
    assert_in_range(faults_of_sweep(world, 2, true, COHERENCE_WRITE), 1, few);
    assert_int_equal(world->pages_sent, MOST_PAGES);
    world_destroy(world);
}

/* Only the awaited piece is delivered before the thread runs on, so it always catches up. */
static void a_long_stream_keeps_several_pieces_on_their_way(void **state)
{
    (void)state;
    struct world *world = world_create(2, MOST_PAGES, 0, 256);
    faults_of_sweep(world, 0, true, COHERENCE_WRITE);
    struct node *reader = &world->nodes[1];
    struct thread *thread = reader->threads;
    thread->ahead = world->nodes[0].threads->ahead;
    for (unsigned page = 0; page < MOST_PAGES; page++) {
        thread->pages[0] = FIRST_PAGE + page;
        thread->page_count = 1;
        thread->right = COHERENCE_READ;
        while (!world_step(reader, thread)) {
            if (thread->state == ASLEEP && page > 512 && page < MOST_PAGES - 256)
                assert_int_equal(reader->shards->busy_pages, 256);
            while (thread->state == ASLEEP)
                assert_true(world_deliver(world, 0, 1) || world_deliver(world, 1, 0));
        }
    }
    assert_int_equal(world->pages_sent, MOST_PAGES);
    world_destroy(world);
}

static void a_large_prefetch_goes_out_by_degrees(void **state)
{
    (void)state;
    struct world *world = world_create(3, MOST_PAGES, 0, 256);
    faults_of_sweep(world, 0, true, COHERENCE_WRITE);
    /* These break the owner's runs. */
    for (unsigned page = 5; page < MOST_PAGES; page += 37)
        world_touch(world, 2, FIRST_PAGE + page, COHERENCE_READ);
    struct coherence_protocol *reader = world->nodes[1].shards;
    coherence_prefetch_add(&reader->prefetches,
                           (struct coherence_prefetch_request){.run = {FIRST_PAGE, FIRST_PAGE + MOST_PAGES},
                                                               .right = COHERENCE_READ,
                                                               .complete = true});
    coherence_protocol_retry(reader, world->now);
    assert_int_equal(reader->busy_pages, COHERENCE_MOST_BUSY_PAGES);
    world_settle(world);
    assert_int_equal(faults_of_sweep(world, 1, true, COHERENCE_READ), 0);
    world_destroy(world);
}

static void read_ahead_and_prefetches_cross_shards(void **state)
{
    (void)state;
    struct world *world = world_create(3, MOST_PAGES, 0, 256);
    world_divide(world, MOST_SHARDS, 9);
    faults_of_sweep(world, 0, true, COHERENCE_WRITE);
    assert_in_range(faults_of_sweep(world, 1, true, COHERENCE_READ), 1, MOST_PAGES / 256 + 10);
    coherence_prefetch_add(&world->nodes[2].shards->prefetches,
                           (struct coherence_prefetch_request){.run = {FIRST_PAGE, FIRST_PAGE + MOST_PAGES},
                                                               .right = COHERENCE_READ,
                                                               .complete = true});
    world_settle(world);
    assert_int_equal(faults_of_sweep(world, 2, true, COHERENCE_READ), 0);
    world_destroy(world);
}

static void first_accesses_pass_the_origin_by(void **state)
{
    (void)state;
    struct world *world = world_create(3, MOST_PAGES, 0, 256);
    faults_of_sweep(world, 1, true, COHERENCE_WRITE);
    uint64_t before = world->nodes[0].messages;
    faults_of_sweep(world, 2, true, COHERENCE_READ);
    assert_int_equal(world->nodes[0].messages - before, 1);
    world_destroy(world);
}

static void a_border_page_travels_alone(void **state)
{
    (void)state;
    enum {
        PAGES = 1024,
        BORDER = FIRST_PAGE + PAGES / 2
    };
    struct world *world = world_create(2, PAGES, 0, 256);
    uint64_t sent_before = 0;
    for (int round = 0; round < 5; round++) {
        sent_before = world->pages_sent;
        for (uint64_t page = FIRST_PAGE; page <= BORDER; page++)
            world_touch(world, 0, page, COHERENCE_WRITE);
        for (uint64_t page = BORDER; page < FIRST_PAGE + PAGES; page++)
            world_touch(world, 1, page, COHERENCE_WRITE);
    }
    assert_int_equal(world->pages_sent - sent_before, 2);
    world_destroy(world);
}

int main(int count, char **arguments)
{
    if (count > 1)
        seed_count = strtoull(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_interleavings_keep_one_writer_and_finish),
        cmocka_unit_test(large_jobs_keep_one_writer_and_finish),
        cmocka_unit_test(a_write_invalidates_the_copies_of_1023_nodes),
        cmocka_unit_test(loans_on_a_tree_spare_all_faults),
        cmocka_unit_test(stores_across_two_pages_finish),
        cmocka_unit_test(loops_over_the_same_pages_take_turns),
        cmocka_unit_test(a_thread_that_spins_between_its_faults_does_not_back_off),
        cmocka_unit_test(a_held_page_stays_until_the_hold_ends),
        cmocka_unit_test(sweeps_move_in_long_runs),
        cmocka_unit_test(a_long_stream_keeps_several_pieces_on_their_way),
        cmocka_unit_test(a_large_prefetch_goes_out_by_degrees),
        cmocka_unit_test(read_ahead_and_prefetches_cross_shards),
        cmocka_unit_test(first_accesses_pass_the_origin_by),
        cmocka_unit_test(a_border_page_travels_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
