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
 * Pure: all effects go through struct dsm_host, and time comes in as an argument. Messages between two nodes
 * must keep their order. One thread at a time. */
#ifndef OPENPOP_DSM_PROTOCOL_H
#define OPENPOP_DSM_PROTOCOL_H

#include "dsm/table.h"

#define DSM_NEVER UINT64_MAX
#define DSM_HOLDS 4
#define DSM_WISHES 2048

struct dsm_run {
    uint64_t first, end;
};

enum dsm_verb {
    DSM_ASK_READ,
    DSM_ASK_WRITE,
    DSM_GIVE_COPY,
    DSM_GIVE_OWNERSHIP,
    DSM_GIVE_UNTOUCHED, /* ownership of zeros, whichever was asked for */
    DSM_RECALL,
    DSM_RECALLED,
    DSM_VERBS
};

/* On the wire as it is. */
struct dsm_message {
    uint8_t verb;
    uint8_t node;   /* who asks, or who recalls */
    uint8_t streak; /* the asker's, returned in the answer */
    uint8_t has_data;
    uint16_t insists;  /* the asker's too: the right that it will ask for again, to pages that are left out */
    uint16_t to_write; /* in an answer: that is what was asked for */
    uint64_t page;     /* the one that must be granted */
    struct dsm_run asked; /* empty in a copy that was offered */
    struct dsm_run run;   /* what is given or recalled */
    uint64_t copies;      /* that a new owner must recall */
};

/* One thread's fault, and the pages that it holds. Starts zeroed. */
struct dsm_access {
    uint64_t page;
    enum dsm_right right;
    struct dsm_run window; /* if not empty, what to fetch along with the page, in place of read-ahead */
    bool privileged;       /* goes ahead during a pause */
    bool waiting;
    bool listed;
    uint64_t began, waited; /* the last fault */
    unsigned newest;
    struct dsm_hold {
        uint64_t page;
        uint64_t until; /* DSM_NEVER until the thread has woken */
        enum dsm_right right;
    } holds[DSM_HOLDS];
    struct dsm_access *next;
};

/* Pages that no thread waits for yet. */
struct dsm_wish {
    struct dsm_run run;
    enum dsm_right right;
    uint8_t streak;
    bool falling; /* the last page is wanted first */
    bool insists; /* else it is a guess, which ends where the owner's pages differ */
};

/* The pages around one that are mapped alike. */
struct dsm_extent {
    struct dsm_run run;
    bool constant; /* never written: the origin hands out copies and keeps no account of them */
    /* Untouched pages have a file's contents. No node may write one ahead of need, so that the origin knows
     * exactly which are still the file's. */
    bool backed;
};

struct dsm_protocol;

struct dsm_host {
    /* False if the page is not shared, or cannot be read. */
    bool (*extent)(struct dsm_protocol *node, uint64_t page, struct dsm_extent *extent);
    /* With has_data, the contents of message->run go along. */
    void (*send)(struct dsm_protocol *node, unsigned to, const struct dsm_message *message);
    void (*install)(struct dsm_protocol *node, struct dsm_run run, const void *data, bool writable);
    /* Installs writable zeros, which take no memory unless they are about to be written. */
    void (*clear)(struct dsm_protocol *node, struct dsm_run run, bool to_write);
    /* Installs untouched pages of a backed extent, for reading. */
    void (*load)(struct dsm_protocol *node, struct dsm_run run);
    void (*protect)(struct dsm_protocol *node, struct dsm_run run, bool writable);
    void (*drop)(struct dsm_protocol *node, struct dsm_run run);
    /* A fault that had to wait is over. The thread must call dsm_protocol_resume. */
    void (*wake)(struct dsm_protocol *node, struct dsm_access *access);
};

/* The first six fields are the caller's to set; the rest start zeroed. */
struct dsm_protocol {
    const struct dsm_host *host;
    unsigned self;
    uint64_t hold_ns;
    uint32_t read_ahead; /* most pages in a run */
    struct dsm_message *deferred;
    size_t deferred_capacity;

    size_t deferred_count;
    struct dsm_access *accesses; /* those that wait or hold */
    unsigned outstanding;        /* requests and recalls of this node's that are not over */
    uint64_t busy_pages;         /* that they are about */
    uint64_t wished_pages;       /* that were ever asked for, or recalled, ahead of need */
    unsigned first_wish, wish_count;
    struct dsm_wish wishes[DSM_WISHES];
    bool paused;
    uint32_t clock;
    struct dsm_table table; /* set table.allocate */
};

/* True if the thread may try again at once; otherwise host->wake follows. `stuck` counts the faults in a row
 * that the same instruction has made without completing. */
bool dsm_protocol_fault(struct dsm_protocol *node, struct dsm_access *access, uint64_t page,
                        enum dsm_right right, unsigned stuck, uint64_t now);
/* Starts the time of the hold. */
void dsm_protocol_resume(struct dsm_protocol *node, struct dsm_access *access, uint64_t now);
/* The thread has no more use for the pages that it holds. */
void dsm_protocol_let_go(struct dsm_protocol *node, struct dsm_access *access, uint64_t now);

/* False if there is no room to defer the message. */
bool dsm_protocol_receive(struct dsm_protocol *node, unsigned from, const struct dsm_message *message,
                          const void *data, uint64_t now);
/* When dsm_protocol_retry is next due, or DSM_NEVER. */
uint64_t dsm_protocol_deadline(const struct dsm_protocol *node, uint64_t now);
void dsm_protocol_retry(struct dsm_protocol *node, uint64_t now);

/* For dsm/wish.c. Starts to get the wish's right to `page`, and to those around it within `bounds` that are
 * in the same state, unless that is needless or under way. Returns them all. */
struct dsm_run dsm_protocol_request(struct dsm_protocol *node, uint64_t page, struct dsm_run bounds,
                                    const struct dsm_wish *wish);

/* Sends `to` a copy that it has not asked for, if that is free. Origin only, so that no offer can be on its
 * way once a pause has been acknowledged. */
void dsm_protocol_offer(struct dsm_protocol *node, unsigned to, uint64_t page);

/* A paused node answers others, but starts nothing. With all paused and none outstanding, no message is on
 * its way, and mappings can change. */
void dsm_protocol_pause(struct dsm_protocol *node, bool paused, uint64_t now);
/* At the origin: no other node has a page of the run. */
bool dsm_protocol_is_exclusive(struct dsm_protocol *node, struct dsm_run run);
/* Back to untouched without a pause, if that is so. */
bool dsm_protocol_discard(struct dsm_protocol *node, struct dsm_run run);
/* Back to untouched. Every node must do so in the same pause. */
void dsm_protocol_forget(struct dsm_protocol *node, struct dsm_run run);

#endif
