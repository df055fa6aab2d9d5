/* The page protocol, as one node's state machine: many readers or one writer, a run of pages at a time.
 *
 * There is no directory. A page has one owner, which knows the copies. Every other node records a probable
 * owner and forwards requests to it; each hop leads to a later owner, so a request cannot circle. A writer
 * takes the ownership, invalidates the copies, and writes once all are acknowledged. Only the page that was
 * faulted on must be granted: the rest of a run comes along where it is in the same state. A node that knows
 * nothing of a page asks whoever sent its neighbour, so that not every first access passes the origin.
 *
 * A node runs one instance for each shard (table.h). No message concerns more than one block.
 *
 * An owner that has given out several copies has their holders supply further ones, so that data which all
 * nodes read spreads down a tree. It still keeps the account, and invalidates such copies itself before the
 * ownership leaves: a later owner's invalidation could overtake the order to supply.
 *
 * Pure: all effects go through struct coherence_host, and time comes in as an argument. A shard's messages
 * between two nodes must keep their order, except that those of loans may overtake. One thread at a time for
 * each shard. */
#ifndef OPENPOP_COHERENCE_PROTOCOL_H
#define OPENPOP_COHERENCE_PROTOCOL_H

#include "node/coherence/copies.h"
#include "node/coherence/hold.h"
#include "node/coherence/loan.h"
#include "node/coherence/prefetch.h"
#include "node/coherence/readahead.h"

enum coherence_verb {
    COHERENCE_ASK_READ,
    COHERENCE_ASK_WRITE,
    COHERENCE_GIVE_COPY,
    COHERENCE_GIVE_OWNERSHIP,
    COHERENCE_GIVE_UNTOUCHED, /* ownership of zeros, whichever was asked for */
    COHERENCE_INVALIDATE,
    COHERENCE_INVALIDATED,
    COHERENCE_SUPPLY, /* the owner has a node with a copy answer a request */
    COHERENCE_LEND,   /* these three: see loan.h */
    COHERENCE_RETURN,
    COHERENCE_RECALL,
    COHERENCE_VERBS
};

/* On the wire as it is. */
struct coherence_message {
    uint8_t verb;
    uint8_t boundary;    /* the requester's, returned in the answer: a mark for whoever gives up `page` */
    uint8_t retry_right; /* also returned: the right to ask for again, to pages that are left out */
    uint8_t has_data;
    uint16_t node;     /* the requester, or the owner that invalidates */
    uint16_t owner;    /* of the pages that are given or supplied */
    uint32_t to_write; /* the request that it answers, or the loan, was for writing */
    uint16_t phase;    /* that `node` was in */
    uint16_t guess;    /* most of the request is read-ahead */
    uint64_t page;     /* the one that must be granted */
    struct coherence_run asked;
    struct coherence_run run; /* what is given or invalidated */
    struct job_nodes copies;  /* that a new owner must invalidate */
};

/* The pages around one that are mapped alike. */
struct coherence_extent {
    struct coherence_run run;
    bool constant; /* never written: the origin hands out copies and keeps no account of them */
    /* Untouched pages have a file's contents. No node may write one ahead of need, so that the origin knows
     * exactly which are still the file's. */
    bool backed;
};

struct coherence_protocol;

struct coherence_host {
    /* False if the page is not shared, or cannot be read. */
    bool (*extent)(struct coherence_protocol *node, uint64_t page, struct coherence_extent *extent);
    /* With has_data, the contents of message->run go along. */
    void (*send)(struct coherence_protocol *node, unsigned to, const struct coherence_message *message);
    /* Drops the pages of message->run, and sends the message with their contents. Or does nothing, and
     * returns false. */
    bool (*hand_over)(struct coherence_protocol *node, unsigned to, const struct coherence_message *message);
    /* Like `send`, for a page that has come and was not installed. */
    void (*send_back)(struct coherence_protocol *node, unsigned to, const struct coherence_message *message,
                      const void *data);
    void (*install)(struct coherence_protocol *node, struct coherence_run run, const void *data,
                    bool writable);
    /* Installs writable zeros, which take no memory unless they are about to be written. */
    void (*clear)(struct coherence_protocol *node, struct coherence_run run, bool to_write);
    /* Installs untouched pages of a backed extent, for reading. */
    void (*load)(struct coherence_protocol *node, struct coherence_run run);
    void (*protect)(struct coherence_protocol *node, struct coherence_run run, bool writable);
    void (*drop)(struct coherence_protocol *node, struct coherence_run run);
    /* A fault that had to wait is over. The thread must call coherence_protocol_resume. */
    void (*wake)(struct coherence_protocol *node, struct coherence_access *access);
    /* Has another shard prefetch pages of one of its blocks. */
    void (*pass)(struct coherence_protocol *node, struct coherence_prefetch_request request);
};

/* The fields before the gap are the caller's to set; the rest start zeroed. */
struct coherence_protocol {
    const struct coherence_host *host;
    struct coherence_table *table; /* shared by the node's shards */
    unsigned self, shard;
    uint64_t hold_ns;
    uint32_t read_ahead;                /* most pages in a run */
    struct coherence_message *deferred; /* other nodes' requests that cannot be served yet */
    size_t deferred_capacity;

    size_t deferred_count;
    struct coherence_access *waiters;
    uint64_t backoff_end; /* no later than the first among them; 0 if none backs off */
    struct coherence_holder *holders;
    unsigned outstanding;      /* this node's requests and invalidations that await an answer */
    uint64_t busy_pages;       /* how many pages those are about */
    uint64_t prefetched_pages; /* a total, for statistics */
    struct coherence_prefetch_queue prefetches;
    struct coherence_loan loans[COHERENCE_MOST_LOANS];
    unsigned loan_count;
    bool paused;
    const struct coherence_message *serving; /* the request in hand, or NULL */
};

/* Before a fault, for each other shard among coherence_hold_shards. Afterwards, resume the thread there. */
void coherence_protocol_refault(struct coherence_protocol *node, struct coherence_access *access,
                                uint64_t page, unsigned stuck, uint64_t now);
/* Before a fault: asks read-ahead, and returns what to put in access->guesses. The caller fills in the page,
 * the offset, the page size, the instruction and the right. */
const struct coherence_guesses *coherence_protocol_guess(struct coherence_protocol *node,
                                                         struct coherence_readahead *ahead,
                                                         struct coherence_miss miss);
/* True if the thread may try again at once; otherwise host->wake follows. `stuck` counts the faults in a row
 * that the same instruction has made without completing. */
bool coherence_protocol_fault(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                              enum coherence_right right, unsigned stuck, uint64_t now);
/* Waits for the page only if it is on its way or queued, and asks for nothing. Returns as a fault does, but
 * the thread need not resume. */
bool coherence_protocol_await(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                              enum coherence_right right);
/* The thread has woken, so its hold begins to expire. */
void coherence_protocol_resume(struct coherence_protocol *node, struct coherence_access *access,
                               uint64_t now);
/* The thread has no more use for the pages that it holds. */
void coherence_protocol_release_holds(struct coherence_protocol *node, struct coherence_access *access,
                                      uint64_t now);

/* False if there is no room to defer the message. */
bool coherence_protocol_receive(struct coherence_protocol *node, unsigned from,
                                const struct coherence_message *message, const void *data, uint64_t now);
/* When coherence_protocol_retry is next due, or COHERENCE_NEVER. */
uint64_t coherence_protocol_deadline(const struct coherence_protocol *node, uint64_t now);
void coherence_protocol_retry(struct coherence_protocol *node, uint64_t now);

/* For protocol_loans.c. */
void coherence_protocol_set_right(struct coherence_protocol *node, struct coherence_run run,
                                  enum coherence_right right);
void coherence_protocol_set_busy(struct coherence_protocol *node, struct coherence_run run, bool busy);

/* A paused node answers others, but starts nothing. With all paused and none outstanding, no message is in
 * flight, and mappings can change. */
void coherence_protocol_pause(struct coherence_protocol *node, bool paused, uint64_t now);

/* The rest take any run, so no other shard may be running. */

/* At the origin: whether no other node has a page of the run. */
bool coherence_protocol_is_exclusive(struct coherence_protocol *node, struct coherence_run run);
/* If that is so, makes the pages untouched again without a pause. */
bool coherence_protocol_discard(struct coherence_protocol *node, struct coherence_run run);
/* Makes the pages untouched again. Every node must do so in the same pause. */
void coherence_protocol_forget(struct coherence_protocol *node, struct coherence_run run);

#endif
