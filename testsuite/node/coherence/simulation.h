/* Several nodes' page protocols, joined by queues that a seeded scheduler drains in any order. */
#ifndef OPENPOP_COHERENCE_SIMULATION_H
#define OPENPOP_COHERENCE_SIMULATION_H

#include "node/coherence/plan.h"
#include "node/coherence/protocol.h"

enum {
    MOST_THREADS = 64,
    MOST_SHARDS = 3,
    MOST_PAGES = 4096,
    PAGE_BYTES = 4096,
    FIRST_PAGE = 1000
};

/* A page holds one number: how often it has been written. */
struct packet {
    struct coherence_message message;
    uint64_t *data;
    unsigned channel, shard;
    struct packet *next;
};

struct queue {
    struct packet *first, *last;
};

struct thread {
    struct coherence_access access;
    struct coherence_plan plan;
    struct coherence_readahead ahead;
    enum {
        RUNNING,
        ASLEEP,
        WOKEN
    } state;
    /* The instruction, which needs one or two pages at once. */
    unsigned page_count, stuck;
    uint64_t pages[2], offset, instruction;
    enum coherence_right right;
    unsigned other_shards; /* in which its fault has extended holds */
    unsigned completed, faults;
};

struct node {
    struct coherence_protocol shards[MOST_SHARDS];
    struct coherence_table table;
    struct world *world;
    uint64_t messages, pages_sent;
    enum coherence_right mapped[MOST_PAGES]; /* what the hardware would allow */
    uint64_t contents[MOST_PAGES];
    struct thread threads[MOST_THREADS];
    struct queue *inbox;      /* by sender */
    struct job_nodes senders; /* whose queues are not empty */
};

struct world {
    unsigned node_count, page_count;
    unsigned shard_count;
    bool backed, mostly_read;
    bool passed; /* some shard has got a request from another */
    uint64_t now, messages, pages_sent, supplies;
    uint64_t verbs[COHERENCE_VERBS]; /* how often each was sent */
    uint64_t truth[MOST_PAGES];
    bool asked_to_write[MOST_PAGES];
    struct node nodes[];
};

struct world *world_create(unsigned node_count, unsigned page_count, uint64_t hold_ns, uint32_t read_ahead);
/* Before anything else. A world begins with one shard. */
void world_divide(struct world *world, unsigned shard_count, unsigned block_shift);
struct coherence_protocol *world_shard(struct node *node, uint64_t page);
void world_destroy(struct world *world);

/* False if that queue is empty. Messages on different channels may overtake each other. */
bool world_deliver(struct world *world, unsigned from, unsigned to);
/* Runs the thread's instruction, or its next fault. True if the instruction completed. */
bool world_step(struct node *node, struct thread *thread);
/* The thread may then be asleep, waiting for the last of its planned pages. */
void world_begin_phase(struct node *node, struct thread *thread, uint64_t key);
/* Fires the node's timer if it is due. */
void world_tick(struct node *node);
/* Delivers and waits until nothing is left to do for any node's protocol. */
void world_settle(struct world *world);
/* Makes a node's first thread touch one page, with nothing else going on. */
void world_touch(struct world *world, unsigned node, uint64_t page, enum coherence_right right);

#endif
