/* The page protocol, as one node's state machine: many readers or one writer, a run of pages at a time.
 *
 * There is no directory. A page has one owner, who knows its copies. A request follows each node's last news
 * of the owner; every hop leads to a later owner, so it cannot circle. A writer takes the ownership, recalls
 * the copies, and writes once all have answered. Only the page that was faulted on must be granted: the rest
 * of a run comes along where that is free. A node without news of a page asks whoever sent its neighbour, so
 * that the origin is not on the path of every first access.
 *
 * A page stays for a short while with the thread that fetched it. Every such hold ends by itself, so holds
 * cannot deadlock.
 *
 * Pure: all effects go through struct coherence_host, and time comes in as an argument. Messages between two
 * nodes must keep their order. One thread at a time. */
#ifndef OPENPOP_COHERENCE_PROTOCOL_H
#define OPENPOP_COHERENCE_PROTOCOL_H

#include "node/coherence/table.h"

#define COHERENCE_NEVER UINT64_MAX
#define COHERENCE_HOLDS 4
#define COHERENCE_PREFETCHES 2048

struct coherence_run {
    uint64_t first, end;
};

enum coherence_verb {
    COHERENCE_ASK_READ,
    COHERENCE_ASK_WRITE,
    COHERENCE_GIVE_COPY,
    COHERENCE_GIVE_OWNERSHIP,
    COHERENCE_GIVE_UNTOUCHED, /* ownership of zeros, whichever was asked for */
    COHERENCE_INVALIDATE,
    COHERENCE_INVALIDATED,
    COHERENCE_VERBS
};

/* On the wire as it is. */
struct coherence_message {
    uint8_t verb;
    uint8_t node;   /* who asks, or who recalls */
    uint8_t streak; /* the asker's, returned in the answer */
    uint8_t has_data;
    uint16_t insists;  /* the asker's too: the right that it will ask for again, to pages that are left out */
    uint16_t to_write; /* in an answer: that is what was asked for */
    uint64_t page;     /* the one that must be granted */
    struct coherence_run asked; /* empty in a copy that was offered */
    struct coherence_run run;   /* what is given or recalled */
    uint64_t copies;            /* that a new owner must recall */
};

/* One thread's fault, and the pages that it holds. Starts zeroed. */
struct coherence_access {
    uint64_t page;
    enum coherence_right right;
    struct coherence_run window; /* if not empty, what to fetch along with the page, in place of read-ahead */
    bool privileged;             /* goes ahead during a pause */
    bool waiting;
    bool listed;
    uint64_t began, waited; /* the last fault */
    unsigned newest;
    struct coherence_hold {
        uint64_t page;
        uint64_t until; /* COHERENCE_NEVER until the thread has woken */
        enum coherence_right right;
    } holds[COHERENCE_HOLDS];
    struct coherence_access *next;
};

/* Pages that no thread waits for yet. */
struct coherence_prefetch_request {
    struct coherence_run run;
    enum coherence_right right;
    uint8_t streak;
    bool falling; /* the last page is wanted first */
    bool insists; /* else it is a guess, which ends where the owner's pages differ */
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
};

/* The first six fields are the caller's to set; the rest start zeroed. */
struct coherence_protocol {
    const struct coherence_host *host;
    unsigned self;
    uint64_t hold_ns;
    uint32_t read_ahead; /* most pages in a run */
    struct coherence_message *deferred;
    size_t deferred_capacity;

    size_t deferred_count;
    struct coherence_access *accesses; /* those that wait or hold */
    unsigned outstanding;              /* requests and recalls of this node's that are not over */
    uint64_t busy_pages;               /* that they are about */
    uint64_t wished_pages;             /* that were ever asked for, or recalled, ahead of need */
    unsigned first_wish, wish_count;
    struct coherence_prefetch_request wishes[COHERENCE_PREFETCHES];
    bool paused;
    uint32_t clock;
    struct coherence_table table; /* set table.allocate */
};

/* True if the thread may try again at once; otherwise host->wake follows. `stuck` counts the faults in a row
 * that the same instruction has made without completing. */
bool coherence_protocol_fault(struct coherence_protocol *node, struct coherence_access *access, uint64_t page,
                              enum coherence_right right, unsigned stuck, uint64_t now);
/* Starts the time of the hold. */
void coherence_protocol_resume(struct coherence_protocol *node, struct coherence_access *access,
                               uint64_t now);
/* The thread has no more use for the pages that it holds. */
void coherence_protocol_let_go(struct coherence_protocol *node, struct coherence_access *access,
                               uint64_t now);

/* False if there is no room to defer the message. */
bool coherence_protocol_receive(struct coherence_protocol *node, unsigned from,
                                const struct coherence_message *message, const void *data, uint64_t now);
/* When coherence_protocol_retry is next due, or COHERENCE_NEVER. */
uint64_t coherence_protocol_deadline(const struct coherence_protocol *node, uint64_t now);
void coherence_protocol_retry(struct coherence_protocol *node, uint64_t now);

/* For coherence/prefetch.c. Starts to get the wish's right to `page`, and to those around it within `bounds`
 * that are in the same state, unless that is needless or under way. Returns them all. */
struct coherence_run coherence_protocol_request(struct coherence_protocol *node, uint64_t page,
                                                struct coherence_run bounds,
                                                const struct coherence_prefetch_request *wish);

/* Sends `to` a copy that it has not asked for, if that is free. Origin only, so that no offer can be on its
 * way once a pause has been acknowledged. */
void coherence_protocol_offer(struct coherence_protocol *node, unsigned to, uint64_t page);

/* A paused node answers others, but starts nothing. With all paused and none outstanding, no message is on
 * its way, and mappings can change. */
void coherence_protocol_pause(struct coherence_protocol *node, bool paused, uint64_t now);
/* At the origin: no other node has a page of the run. */
bool coherence_protocol_is_exclusive(struct coherence_protocol *node, struct coherence_run run);
/* Back to untouched without a pause, if that is so. */
bool coherence_protocol_discard(struct coherence_protocol *node, struct coherence_run run);
/* Back to untouched. Every node must do so in the same pause. */
void coherence_protocol_forget(struct coherence_protocol *node, struct coherence_run run);

#endif
