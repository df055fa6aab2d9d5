/* Signalling and waiting across nodes without moving a page. Any thread. */
#ifndef OPENPOP_JOB_MESSAGES_H
#define OPENPOP_JOB_MESSAGES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JOB_MAX_POST 512
/* The most children of a node in a tree. Sending a message takes a good part of the time that it travels. */
#define JOB_FAN_OUT 3
#define JOB_SCRATCH_SIZE (32 << 10)

/* Bit 0 of an event word says that a thread sleeps on it. Signals count in the bits above. */
#define JOB_EVENT_SLEEPER 1U
#define JOB_EVENT_STEP 2U

/* Hands out the chunk indices of one loop after another. Node-local, and touched through `claim` alone. */
struct job_chunk_counter {
    uint64_t loop;
    uint64_t next;
};

/* What a broadcast does in each block: it raises the word at one offset, and signals the event at another. */
struct job_notice {
    uint32_t word_at, event_at;
    uint64_t value;
};

struct job_messages {
    /* One message; does not wait. Stores `size` bytes (a multiple of 8, JOB_MAX_POST at most) at `to`, as
     * aligned 8-byte release stores in rising order. Then adds JOB_EVENT_STEP to `event`, clears its
     * sleeper bit and wakes its sleepers. Both are node-local on one node. Posts from one node to another
     * arrive in order. */
    void (*post)(void *to, const void *from, size_t size, _Atomic uint32_t *event);
    /* Does not wait. `blocks` are node-local, each on another node. Their nodes pass the notice on in a tree,
     * so it is not ordered with posts. */
    void (*broadcast)(void *const *blocks, unsigned count, struct job_notice notice);
    /* One round trip. Takes `count` chunk indices of `loop` and returns the first; they start at 0.
     * Returns UINT64_MAX if a later loop has begun, which means that this one has run out. */
    uint64_t (*claim)(struct job_chunk_counter *counter, uint64_t loop, uint64_t count);

    /* Futexes, for either kind of memory. `wait` serves the network before it sleeps, so call it early
     * instead of spinning long. On shared memory both cost messages. */
    void (*wait)(_Atomic uint32_t *word, uint32_t seen);
    void (*wake)(_Atomic uint32_t *word, int count);
    /* `wait`, for at most `ns`. Only on node-local memory. */
    void (*wait_for)(_Atomic uint32_t *word, uint32_t seen, uint64_t ns);
    /* Whether more of the calling thread's node's threads are awake than it has CPUs. */
    bool (*is_oversubscribed)(void);
    /* sched_yield, for a thread that waits. */
    void (*yield)(void);
    /* JOB_SCRATCH_SIZE zeroed bytes for sync/wait.c, of which each node has its own at this address. */
    void *scratch;
};

#endif
