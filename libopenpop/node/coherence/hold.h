/* A thread's fault, and its holds. A hold keeps a page on this node for a short time after a thread has
 * fetched it, so that the thread makes progress even if other nodes want the page too. Every hold expires, so
 * holds cannot deadlock. Pure; one thread at a time. */
#ifndef OPENPOP_COHERENCE_HOLD_H
#define OPENPOP_COHERENCE_HOLD_H

#include "node/coherence/table.h"

#define COHERENCE_NEVER UINT64_MAX
#define COHERENCE_HOLDS 4

/* One for each thread. Starts zeroed. */
struct coherence_access {
    uint64_t page;
    enum coherence_right right;
    struct coherence_run window; /* if not empty, what to fetch along with the page, in place of read-ahead */
    bool privileged;             /* may fetch pages during a pause */
    bool waiting;
    bool listed;            /* in the node's list of the accesses that wait or hold */
    uint64_t began, waited; /* the start and the duration of the last fault */
    unsigned newest;        /* an index into `holds` */
    struct coherence_hold {
        uint64_t page;
        uint64_t until; /* COHERENCE_NEVER until the thread has woken */
        enum coherence_right right;
    } holds[COHERENCE_HOLDS];
    struct coherence_access *next;
};

/* Call at a new fault, which `access` describes. An instruction that needs several pages, or a loop that
 * writes several contested ones, extends its holds on the lower pages while it fetches the higher. So the
 * node with the lowest page gets them all. */
void coherence_hold_refault(struct coherence_table *table, struct coherence_access *access, unsigned stuck,
                            uint64_t now);
/* The page has arrived. It is held without a limit until coherence_hold_start, when the thread has woken. */
void coherence_hold_take(struct coherence_access *access);
void coherence_hold_start(struct coherence_access *access, uint64_t hold_ns, uint64_t now);
void coherence_hold_release(struct coherence_access *access);

/* Narrows `run`, around `page`, to what another node may have with `right`. False if that excludes `page`. */
bool coherence_hold_narrow(const struct coherence_access *list, struct coherence_run *run, uint64_t page,
                           enum coherence_right right, uint64_t now);
/* When the next hold expires, or COHERENCE_NEVER. */
uint64_t coherence_hold_next_end(const struct coherence_access *list, uint64_t now);
/* Removes the accesses that neither wait nor hold. */
void coherence_hold_prune(struct coherence_access **list, uint64_t now);

#endif
