#include "node/coherence/simulation.h"

#include "node/coherence/check.h"
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

static struct node *node_of(struct coherence_protocol *protocol)
{
    return (struct node *)(protocol - protocol->shard);
}

struct coherence_protocol *world_shard(struct node *node, uint64_t page)
{
    return &node->shards[coherence_table_shard(&node->table, page)];
}

static void assert_own(struct coherence_protocol *protocol, struct coherence_run run)
{
    assert_ptr_equal(world_shard(node_of(protocol), run.first), protocol);
    assert_true(run.end <= coherence_table_block(protocol->table, run.first).end);
}

static void *allocate(size_t size)
{
    return calloc(1, size);
}

static bool extent(struct coherence_protocol *protocol, uint64_t page, struct coherence_extent *found)
{
    *found = (struct coherence_extent){.run = {FIRST_PAGE, FIRST_PAGE + node_of(protocol)->world->page_count},
                                       .backed = node_of(protocol)->world->backed};
    assert_in_range(page, found->run.first, found->run.end - 1);
    return true;
}

static struct packet *add_packet(struct coherence_protocol *protocol, unsigned to,
                                 const struct coherence_message *message)
{
    struct node *node = node_of(protocol);
    struct queue *queue = &node->world->nodes[to].inbox[protocol->self];
    assert_int_not_equal(to, protocol->self);
    struct packet *packet = malloc(sizeof *packet);
    /* Those of loans often ride with a post, on channel 0. */
    bool rides =
        message->verb == COHERENCE_LEND ||
        ((message->verb == COHERENCE_RETURN || message->verb == COHERENCE_RECALL) && node->messages % 2);
    *packet = (struct packet){
        .message = *message, .channel = rides ? 0 : protocol->shard, .shard = protocol->shard};
    *(queue->first ? &queue->last->next : &queue->first) = packet;
    queue->last = packet;
    job_nodes_add(&node->world->nodes[to].senders, protocol->self);
    node->world->messages++;
    node->messages++;
    node->world->supplies += message->verb == COHERENCE_SUPPLY;
    node->world->verbs[message->verb]++;
    return packet;
}

static void send_back(struct coherence_protocol *protocol, unsigned to,
                      const struct coherence_message *message, const void *data)
{
    struct packet *packet = add_packet(protocol, to, message);
    if (!message->has_data)
        return;
    packet->data = calloc(1, sizeof *packet->data);
    *packet->data = *(const uint64_t *)data;
}

static void send_packet(struct coherence_protocol *protocol, unsigned to,
                        const struct coherence_message *message)
{
    struct node *node = node_of(protocol);
    struct packet *packet = add_packet(protocol, to, message);
    if (!message->has_data)
        return;
    size_t count = message->run.end - message->run.first;
    packet->data = calloc(count, sizeof *packet->data);
    for (size_t i = 0; i < count; i++) {
        /* A page that can still be written could change behind the copy. */
        assert_int_equal(node->mapped[message->run.first - FIRST_PAGE + i], COHERENCE_READ);
        packet->data[i] = node->contents[message->run.first - FIRST_PAGE + i];
    }
    node->world->pages_sent += count;
    node->pages_sent += count;
}

static void map_page(struct node *node, uint64_t index, bool writable)
{
    node->mapped[index] = writable ? COHERENCE_WRITE : COHERENCE_READ;
    assert_int_equal(node->contents[index], node->world->truth[index]);
    if (writable && node->world->backed)
        assert_true(node->world->asked_to_write[index]);
    for (struct node *other = node->world->nodes; other < node->world->nodes + node->world->node_count;
         other++)
        if (other != node)
            assert_true(other->mapped[index] <= (writable ? COHERENCE_NONE : COHERENCE_READ));
}

static void install(struct coherence_protocol *protocol, struct coherence_run run, const void *data,
                    bool writable)
{
    struct node *node = node_of(protocol);
    assert_own(protocol, run);
    for (uint64_t page = run.first; page < run.end; page++) {
        assert_int_equal(node->mapped[page - FIRST_PAGE], COHERENCE_NONE);
        node->contents[page - FIRST_PAGE] = data ? ((const uint64_t *)data)[page - run.first] : 0;
        map_page(node, page - FIRST_PAGE, writable);
    }
}

static void clear(struct coherence_protocol *protocol, struct coherence_run run, bool to_write)
{
    (void)to_write;
    assert_false(node_of(protocol)->world->backed);
    install(protocol, run, NULL, true);
}

static void load(struct coherence_protocol *protocol, struct coherence_run run)
{
    assert_true(node_of(protocol)->world->backed && protocol->self == 0);
    install(protocol, run, NULL, false);
}

static void protect(struct coherence_protocol *protocol, struct coherence_run run, bool writable)
{
    assert_own(protocol, run);
    for (uint64_t page = run.first; page < run.end; page++) {
        assert_int_not_equal(node_of(protocol)->mapped[page - FIRST_PAGE], COHERENCE_NONE);
        map_page(node_of(protocol), page - FIRST_PAGE, writable);
    }
}

static void drop(struct coherence_protocol *protocol, struct coherence_run run)
{
    for (uint64_t page = run.first; page < run.end; page++) {
        node_of(protocol)->mapped[page - FIRST_PAGE] = COHERENCE_NONE;
        node_of(protocol)->contents[page - FIRST_PAGE] = UINT64_MAX;
    }
}

/* Declines about every other time. */
static bool hand_over(struct coherence_protocol *protocol, unsigned to,
                      const struct coherence_message *message)
{
    if (node_of(protocol)->world->messages % 2)
        return false;
    protect(protocol, message->run, false);
    send_packet(protocol, to, message);
    drop(protocol, message->run);
    return true;
}

static void wake(struct coherence_protocol *protocol, struct coherence_access *access)
{
    (void)protocol;
    struct thread *thread = (struct thread *)access;
    assert_int_equal(thread->state, ASLEEP);
    thread->state = WOKEN;
}

static void pass(struct coherence_protocol *protocol, struct coherence_prefetch_request request)
{
    struct coherence_protocol *other = world_shard(node_of(protocol), request.run.first);
    assert_own(other, request.run);
    coherence_prefetch_add(&other->prefetches, request);
    node_of(protocol)->world->passed = true;
}

void world_divide(struct world *world, unsigned shard_count, unsigned block_shift)
{
    world->shard_count = shard_count;
    for (struct node *node = world->nodes; node < world->nodes + world->node_count; node++) {
        node->table.shard_count = shard_count;
        node->table.block_shift = block_shift;
    }
}

struct world *world_create(unsigned node_count, unsigned page_count, uint64_t hold_ns, uint32_t read_ahead)
{
    static const struct coherence_host host = {extent, send_packet, hand_over, send_back, install, clear,
                                               load,   protect,     drop,      wake,      pass};
    struct world *world = calloc(1, sizeof *world + node_count * sizeof *world->nodes);
    world->node_count = node_count;
    world->page_count = page_count;
    world->now = 1;
    for (unsigned i = 0; i < node_count; i++) {
        struct node *node = &world->nodes[i];
        node->world = world;
        for (unsigned shard = 0; shard < MOST_SHARDS; shard++) {
            struct coherence_protocol *protocol = &node->shards[shard];
            protocol->host = &host;
            protocol->table = &node->table;
            protocol->self = i;
            protocol->shard = shard;
            protocol->hold_ns = hold_ns;
            protocol->read_ahead = read_ahead;
        }
        node->table.allocate = allocate;
        node->table.copy_words = (node_count + 63) / 64;
        node->inbox = calloc(node_count, sizeof *node->inbox);
    }
    world_divide(world, 1, 0);
    return world;
}

/* The channel's first packet, unless it has none or a loan's fence holds it up: then the oldest of all. */
static struct packet take_packet(struct queue *queue, unsigned channel)
{
    struct packet *before = NULL, *found = queue->first;
    for (; found && found->channel != channel && found->shard != channel; found = found->next)
        before = found;
    if (!found || found->channel != channel) {
        before = NULL;
        found = queue->first;
    }
    struct packet packet = *found;
    *(before ? &before->next : &queue->first) = packet.next;
    if (queue->last == found)
        queue->last = before;
    free(found);
    return packet;
}

void world_destroy(struct world *world)
{
    for (unsigned i = 0; i < world->node_count; i++) {
        free(world->nodes[i].table.leaves[0]);
        for (unsigned shard = 0; shard < MOST_SHARDS; shard++)
            free(world->nodes[i].shards[shard].deferred);
        for (struct queue *queue = world->nodes[i].inbox; queue < world->nodes[i].inbox + world->node_count;
             queue++)
            while (queue->first)
                free(take_packet(queue, queue->first->channel).data);
        free(world->nodes[i].inbox);
        for (struct thread *thread = world->nodes[i].threads; thread < world->nodes[i].threads + MOST_THREADS;
             thread++) {
            free(thread->plan.groups.all_sets);
            free(thread->plan.groups.ranges.items);
            free(thread->plan.log.items);
            free(thread->plan.forecasts);
        }
    }
    free(world);
}

bool world_deliver(struct world *world, unsigned from, unsigned to)
{
    struct queue *queue = &world->nodes[to].inbox[from];
    if (!queue->first)
        return false;
    struct packet packet =
        take_packet(queue, (unsigned)(world->messages + world->now / 1024) % world->shard_count);
    if (!queue->first)
        job_nodes_remove(&world->nodes[to].senders, from);
    struct coherence_protocol *protocol = &world->nodes[to].shards[packet.shard];
    if (protocol->deferred_count == protocol->deferred_capacity) {
        protocol->deferred_capacity = 2 * protocol->deferred_capacity + 16;
        protocol->deferred =
            reallocarray(protocol->deferred, protocol->deferred_capacity, sizeof *protocol->deferred);
        assert_non_null(protocol->deferred);
    }
    assert_true(coherence_check_message(protocol, from, &packet.message, world->node_count, MOST_PAGES));
    assert_true(coherence_protocol_receive(protocol, from, &packet.message, packet.data, world->now));
    free(packet.data);
    return true;
}

static void resume_elsewhere(struct node *node, struct thread *thread)
{
    for (unsigned shard = 0; shard < MOST_SHARDS; shard++)
        if (thread->other_shards >> shard & 1)
            coherence_protocol_resume(&node->shards[shard], &thread->access, node->world->now);
}

static void fault(struct node *node, struct thread *thread, uint64_t page)
{
    uint64_t now = node->world->now;
    struct coherence_protocol *own = world_shard(node, page);
    thread->other_shards =
        coherence_hold_shards(&thread->access, node->world->shard_count, thread->stuck, now) &
        ~(1U << own->shard);
    for (unsigned shard = 0; shard < MOST_SHARDS; shard++)
        if (thread->other_shards >> shard & 1)
            coherence_protocol_refault(&node->shards[shard], &thread->access, page, thread->stuck, now);
    if (coherence_protocol_fault(own, &thread->access, page, thread->right, thread->stuck++, now)) {
        thread->state = RUNNING;
        resume_elsewhere(node, thread);
    }
}

/* True if the thread has to wait. */
static bool follow_plan(struct node *node, struct thread *thread)
{
    struct coherence_plan_cursor cursor = coherence_plan_due(&thread->plan);
    struct coherence_prefetch_request request = {.complete = true}, last = {0};
    while (coherence_plan_next(&thread->plan, &cursor, &request.run, &request.right)) {
        last = request;
        coherence_prefetch_add(&world_shard(node, request.run.first)->prefetches, request);
        coherence_protocol_retry(world_shard(node, request.run.first), node->world->now);
    }
    coherence_plan_resume(&thread->plan, node->world->now);
    uint64_t page = last.run.end - 1;
    if (last.right && !coherence_protocol_await(world_shard(node, page), &thread->access, page, last.right))
        thread->state = ASLEEP;
    return thread->state == ASLEEP;
}

bool world_step(struct node *node, struct thread *thread)
{
    struct world *world = node->world;
    if (thread->state == WOKEN) {
        thread->state = RUNNING;
        if (thread->access.queued)
            return false;
        struct coherence_protocol *shard = world_shard(node, thread->access.page);
        coherence_protocol_resume(shard, &thread->access, world->now);
        resume_elsewhere(node, thread);
        return false;
    }
    if (thread->state == ASLEEP || !thread->page_count)
        return false;
    for (unsigned i = 0; i < thread->page_count; i++) {
        if (node->mapped[thread->pages[i] - FIRST_PAGE] >= thread->right)
            continue;
        thread->faults++;
        world->asked_to_write[thread->pages[i] - FIRST_PAGE] |= thread->right == COHERENCE_WRITE;
        struct coherence_miss miss = {.page = thread->pages[i],
                                      .offset = thread->offset,
                                      .page_size = PAGE_BYTES,
                                      .instruction = thread->instruction,
                                      .right = thread->right};
        bool reads_ahead = coherence_plan_fault(&thread->plan, miss.page, miss.right, world->now);
        if (follow_plan(node, thread))
            return false;
        thread->state = ASLEEP;
        thread->access.guesses =
            reads_ahead ? coherence_protocol_guess(world_shard(node, miss.page), &thread->ahead, miss) : NULL;
        coherence_plan_note_guesses(&thread->plan, thread->access.guesses);
        fault(node, thread, miss.page);
        return false;
    }
    for (unsigned i = 0; i < thread->page_count; i++) {
        uint64_t index = thread->pages[i] - FIRST_PAGE;
        assert_int_equal(node->contents[index], world->truth[index]);
        if (thread->right == COHERENCE_WRITE)
            node->contents[index] = ++world->truth[index];
    }
    thread->page_count = thread->stuck = 0;
    thread->completed++;
    return true;
}

static void *grow(void *block, size_t size, size_t new_size)
{
    char *larger = realloc(block, new_size);
    assert_non_null(larger);
    memset(larger + size, 0, new_size - size);
    return larger;
}

void world_begin_phase(struct node *node, struct thread *thread, uint64_t key)
{
    thread->plan.table = &node->table;
    thread->plan.self = node->shards->self;
    thread->plan.groups.grow = grow;
    coherence_readahead_begin_phase(&thread->ahead, key, node->world->node_count);
    coherence_plan_begin(&thread->plan, key, ++node->table.phase);
    follow_plan(node, thread);
}

void world_tick(struct node *node)
{
    for (struct coherence_protocol *shard = node->shards; shard < node->shards + node->world->shard_count;
         shard++)
        if (shard->deferred_count || shard->prefetches.count || shard->backoff_end)
            coherence_protocol_retry(shard, node->world->now);
}

static bool deliver_any(struct world *world)
{
    bool delivered = false;
    for (unsigned to = 0; to < world->node_count; to++)
        JOB_NODES_FOR_EACH (from, &world->nodes[to].senders)
            delivered |= world_deliver(world, from, to);
    return delivered;
}

void world_settle(struct world *world)
{
    for (bool busy = true; busy;) {
        for (unsigned i = 0; i < world->node_count; i++)
            world_tick(&world->nodes[i]);
        busy = deliver_any(world);
        uint64_t next = COHERENCE_NEVER;
        for (struct node *node = world->nodes; node < world->nodes + world->node_count; node++) {
            for (struct thread *thread = node->threads; thread < node->threads + MOST_THREADS; thread++) {
                busy |= thread->state == WOKEN;
                if (thread->state == WOKEN)
                    world_step(node, thread);
            }
            for (unsigned shard = 0; shard < world->shard_count; shard++) {
                uint64_t deadline = coherence_protocol_deadline(&node->shards[shard], world->now);
                next = deadline < next ? deadline : next;
            }
        }
        busy |= world->passed;
        world->passed = false;
        if (!busy && next != COHERENCE_NEVER) {
            busy = true;
            world->now = next;
        }
    }
}

void world_touch(struct world *world, unsigned node, uint64_t page, enum coherence_right right)
{
    struct thread *thread = world->nodes[node].threads;
    thread->pages[0] = page;
    thread->page_count = 1;
    thread->right = right;
    for (int tries = 0; !world_step(&world->nodes[node], thread); tries++) {
        assert_true(tries < 3);
        world_settle(world);
    }
}
