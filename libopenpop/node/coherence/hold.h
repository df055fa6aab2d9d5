/* A thread's fault, and its holds. A hold keeps a page on this node for a short time after a thread has
 * fetched it, so that the thread makes progress even if other nodes want the page too. Every hold expires, so
 * holds cannot deadlock. Pure; one thread at a time for each shard. */
#ifndef OPENPOP_COHERENCE_HOLD_H
#define OPENPOP_COHERENCE_HOLD_H

#include "common/job/job.h"
#include "node/coherence/backoff.h"
#include "node/coherence/guess.h"

#define COHERENCE_NEVER UINT64_MAX
#define COHERENCE_HOLDS 4

/* A thread's latest holds in one shard. */
struct coherence_holder {
    struct coherence_hold {
        uint64_t page;
        uint64_t until; /* COHERENCE_NEVER until the thread has woken */
        enum coherence_right right;
        uint32_t fault; /* the thread's count of them when it got the page */
    } holds[COHERENCE_HOLDS];
    unsigned newest; /* an index into `holds` */
    bool listed;     /* in the shard's list of those that may hold a page */
    struct coherence_holder *next;
};

/* One for each thread. Starts zeroed. */
struct coherence_access {
    uint64_t page;
    enum coherence_right right;
    struct coherence_run window; /* if not empty, what to fetch along with the page, in place of read-ahead */
    const struct coherence_guesses *guesses; /* read-ahead's for this fault, or NULL */
    bool privileged;                         /* may fetch pages during a pause */
    bool waiting;                            /* in the queue of its page's shard */
    uint64_t queued; /* 0 in a fault; else 1 + the prefetches that its shard had queued in all */
    struct coherence_access *next;
    _Atomic uint32_t event; /* on which the thread waits */
    uint32_t faults;
    uint64_t began, waited; /* the start and the duration of the last fault, without its back-off */
    bool backing_off;       /* until `began` */
    struct coherence_backoff backoff;
    struct coherence_holder holders[JOB_MAX_SHARDS];
};

/* For the thread itself, which needs no lock: a bit for each shard in which it holds a page, or did for its
 * last `stuck` faults. */
unsigned coherence_hold_shards(const struct coherence_access *access, unsigned shard_count, unsigned stuck,
                               uint64_t now);
/* Call before a new fault on `page`. An instruction that needs several pages extends its holds on the lower
 * pages while it fetches the higher. So the node with the lowest page gets them all. */
void coherence_hold_refault(struct coherence_table *table, struct coherence_access *access, unsigned shard,
                            uint64_t page, unsigned stuck, uint64_t now);
/* The page has arrived. It is held without a limit until coherence_hold_start, when the thread has woken. */
void coherence_hold_take(struct coherence_access *access, unsigned shard);
void coherence_hold_start(struct coherence_holder *holder, uint64_t hold_ns, uint64_t now);
void coherence_hold_release(struct coherence_holder *holder);

/* Narrows `run`, around `page`, to what another node may have with `right`. False if that excludes `page`. */
bool coherence_hold_narrow(const struct coherence_holder *list, struct coherence_run *run, uint64_t page,
                           enum coherence_right right, uint64_t now);
/* When the next hold expires, or COHERENCE_NEVER. */
uint64_t coherence_hold_next_end(const struct coherence_holder *list, uint64_t now);
void coherence_hold_enlist(struct coherence_holder **list, struct coherence_holder *holder);
/* Removes those that hold nothing. */
void coherence_hold_prune(struct coherence_holder **list, uint64_t now);

#endif
