/* Runs the page protocol on real pages and real connections. Any thread that is on a private stack and does
 * not hold the hub's lock, unless said otherwise. */
#ifndef OPENPOP_DSM_DRIVER_H
#define OPENPOP_DSM_DRIVER_H

#include "dsm/map.h"
#include "dsm/protocol.h"
#include "net/job.h"

/* One for each thread, private to its node. Starts zeroed. */
struct dsm_thread {
    struct dsm_access access;
    _Atomic uint32_t event;
    bool holding;
    unsigned stuck;
    uint64_t digest; /* of the registers at the last fault */
    unsigned questions; /* the same two for share.c */
    uint64_t asked_digest;
    uint64_t faults, fault_ns;
};

extern size_t dsm_page_size;

static inline struct dsm_run dsm_pages_of(struct dsm_mapping mapping)
{
    return (struct dsm_run){mapping.start / dsm_page_size, mapping.end / dsm_page_size};
}

void dsm_open(const struct net_job *job, size_t page_size);

/* Whether this node takes faults on the mapping's pages. */
bool dsm_tracks(const struct dsm_mapping *mapping);

/* Returns when the thread may try again; false if the address is not in tracked memory on this node, or
 * the program has not given it the PROT_ bit that the access `needs`. */
bool dsm_fault(struct dsm_thread *thread, uintptr_t address, int needs, uint64_t digest);
/* Gets `right` to a page, and to what it can of `window`. */
void dsm_fetch(struct dsm_thread *thread, uint64_t page, enum dsm_right right, struct dsm_run window);
/* Call before the thread waits for another, leaves the node or ends. */
void dsm_let_go(struct dsm_thread *thread);
/* See dsm/habits.h. */
void dsm_begin_phase(uint64_t key);
/* Hints about the bytes from `first` to `last`, which need not be mapped. Neither waits for pages. */
void dsm_prefetch(uintptr_t first, uintptr_t last, enum dsm_right right);
void dsm_release(uintptr_t first, uintptr_t last);
/* The same for every page that this node has written. Its copies of others stay. */
void dsm_give_back(void);

/* The rest is for the holder of the hub's lock. */

extern struct dsm_protocol dsm_node;
extern struct dsm_map dsm_mappings;
/* If set, it is told of each wait for a page. `again`: this node has lost the page before. */
extern void (*dsm_on_wait)(struct dsm_thread *thread, uint64_t page, enum dsm_right right, bool again,
                           uint64_t ns);

/* Like dsm_map_set, for a map that starts zeroed and grows as it needs. */
void dsm_record(struct dsm_map *map, struct dsm_mapping mapping);
void dsm_offer(unsigned node, uintptr_t address);
void dsm_count(struct span_counters *counters);
void dsm_read_activity(struct span_activity *activity);
/* A thread has come or gone for good, so pages will have to settle anew. */
void dsm_note_move(void);
/* Stops this node from asking for pages, and calls `quiet` once it awaits no answer. */
void dsm_pause(void (*quiet)(void));
void dsm_resume(void);

#endif
