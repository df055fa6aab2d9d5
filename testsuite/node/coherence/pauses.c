/* A change of a mapping pauses only its sharers. All nodes have the lower pages; a node maps the upper ones
 * when it wants one, and they are unmapped again and again while the other nodes run on. */
#include "node/coherence/simulation.h"
#include "support/unit.h"

enum {
    PAGES = 12,
    UPPER = FIRST_PAGE + PAGES / 2,
    THREADS = 2,
    STEPS = 6000
};

static struct job_nodes sharers, quiet;
static bool changing;
static unsigned changes, completed_meanwhile;

static bool extent(struct coherence_protocol *protocol, uint64_t page, struct coherence_extent *found)
{
    uint64_t end = job_nodes_has(&sharers, protocol->self) ? FIRST_PAGE + PAGES : UPPER;
    *found = (struct coherence_extent){.run = {FIRST_PAGE, end}};
    return page < end;
}

static void pause_sharers(struct world *world, const struct job_nodes *nodes, bool paused)
{
    changing = paused;
    quiet = (struct job_nodes){0};
    JOB_NODES_FOR_EACH (node, nodes)
        for (unsigned shard = 0; shard < world->shard_count; shard++)
            coherence_protocol_pause(&world->nodes[node].shards[shard], paused, world->now);
}

static void acknowledge_if_quiet(const struct world *world, unsigned node)
{
    for (unsigned shard = 0; shard < world->shard_count; shard++)
        if (world->nodes[node].shards[shard].outstanding)
            return;
    job_nodes_add(&quiet, node);
}

static void assert_not_upper(const struct coherence_message *message)
{
    assert_true(message->page < UPPER && message->run.end <= UPPER && message->asked.end <= UPPER);
}

static void assert_none_in_flight(const struct node *node)
{
    for (unsigned from = 0; from < node->world->node_count; from++)
        for (const struct packet *packet = node->inbox[from].first; packet; packet = packet->next)
            assert_not_upper(&packet->message);
    for (unsigned shard = 0; shard < node->world->shard_count; shard++)
        for (size_t i = 0; i < node->shards[shard].deferred_count; i++)
            assert_not_upper(&node->shards[shard].deferred[i]);
}

static void unmap_upper(struct world *world)
{
    for (unsigned i = 0; i < world->node_count; i++) {
        struct node *node = &world->nodes[i];
        assert_none_in_flight(node);
        if (job_nodes_has(&sharers, i))
            coherence_protocol_forget(node->shards, (struct coherence_run){UPPER, FIRST_PAGE + PAGES});
        for (uint64_t page = UPPER; page < FIRST_PAGE + PAGES; page++) {
            const struct coherence_page *entry = coherence_table_entry(&node->table, page);
            assert_true(entry->owner == 0 && entry->right == COHERENCE_NONE);
            node->mapped[page - FIRST_PAGE] = COHERENCE_NONE;
            world->truth[page - FIRST_PAGE] = 0;
        }
    }
    struct job_nodes paused = sharers;
    sharers = job_nodes_only(0);
    pause_sharers(world, &paused, false);
    changes++;
}

static void step(struct node *node, unsigned number, uint64_t *random)
{
    struct thread *thread = &node->threads[unit_random(random) % THREADS];
    if (!thread->page_count) {
        uint64_t choices = unit_random(random) % (1 + 2 * number) ? PAGES / 2 : PAGES;
        thread->pages[0] = FIRST_PAGE + unit_random(random) % choices;
        thread->page_count = 1;
        thread->right = unit_random(random) % 2 ? COHERENCE_WRITE : COHERENCE_READ;
    }
    if (thread->state == RUNNING && thread->pages[0] >= UPPER && !job_nodes_has(&sharers, number)) {
        /* The origin postpones its answer during a change. */
        if (changing)
            return;
        job_nodes_add(&sharers, number);
    }
    completed_meanwhile += world_step(node, thread) && changing && !job_nodes_has(&sharers, number);
}

static void run(uint64_t random)
{
    static struct coherence_host host;
    unsigned nodes = 3 + unit_random(&random) % 5;
    struct world *world = world_create(nodes, PAGES, 5000, 1U << unit_random(&random) % 4);
    world_divide(world, 1 + unit_random(&random) % MOST_SHARDS, 2);
    host = *world->nodes->shards->host;
    host.extent = extent;
    for (unsigned i = 0; i < nodes * MOST_SHARDS; i++)
        world->nodes[i / MOST_SHARDS].shards[i % MOST_SHARDS].host = &host;
    sharers = job_nodes_only(0);
    for (unsigned count = 0; count < STEPS || changing; count++) {
        assert_true(count < 100 * STEPS);
        world->now += 1000;
        unsigned here = unit_random(&random) % nodes, choice = unit_random(&random) % 300;
        world_tick(&world->nodes[here]);
        if (choice == 0 && !changing)
            pause_sharers(world, &sharers, true);
        else if (choice < 220)
            world_deliver(world, unit_random(&random) % nodes, here);
        else
            step(&world->nodes[here], here, &random);
        if (changing && job_nodes_has(&sharers, here))
            acknowledge_if_quiet(world, here);
        if (changing && job_nodes_equal(&quiet, &sharers))
            unmap_upper(world);
    }
    world_settle(world);
    world_destroy(world);
}

static void other_nodes_run_on_and_keep_no_trace(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 50; seed++)
        run(seed);
    assert_true(changes > 200 && completed_meanwhile > 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(other_nodes_run_on_and_keep_no_trace)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
