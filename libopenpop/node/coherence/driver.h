/* Runs the page protocol on real pages and real connections. Any thread that is on a private stack and does
 * not hold the hub's lock, unless said otherwise. */
#ifndef OPENPOP_COHERENCE_DRIVER_H
#define OPENPOP_COHERENCE_DRIVER_H

#include "common/job/launch.h"
#include "node/coherence/map.h"
#include "node/coherence/protocol.h"

/* One for each thread, private to its node. Starts zeroed. */
struct coherence_thread {
    struct coherence_access access;
    _Atomic uint32_t event;
    bool holding;
    unsigned stuck;
    uint64_t digest;    /* of the registers at the last fault */
    unsigned questions; /* the same two for share.c */
    uint64_t asked_digest;
    uint64_t faults, fault_ns;
};

extern size_t coherence_page_size;

static inline struct coherence_run coherence_pages_of(struct coherence_mapping mapping)
{
    return (struct coherence_run){mapping.start / coherence_page_size, mapping.end / coherence_page_size};
}

void coherence_open(const struct job_launch *job, size_t page_size);

/* Whether this node takes faults on the mapping's pages. */
bool coherence_tracks(const struct coherence_mapping *mapping);

/* Returns when the thread may try again; false if the address is not in tracked memory on this node, or
 * the program has not given it the PROT_ bit that the access `needs`. */
bool coherence_fault(struct coherence_thread *thread, uintptr_t address, int needs, uint64_t digest);
/* Gets `right` to a page, and to what it can of `window`. */
void coherence_fetch(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                     struct coherence_run window);
/* Call before the thread waits for another, leaves the node or ends. */
void coherence_let_go(struct coherence_thread *thread);
/* See coherence/history.h. */
void coherence_begin_phase(uint64_t key);
/* Hints about the bytes from `first` to `last`, which need not be mapped. Neither waits for pages. */
void coherence_prefetch_range(uintptr_t first, uintptr_t last, enum coherence_right right);
void coherence_release(uintptr_t first, uintptr_t last);
/* The same for every page that this node has written. Its copies of others stay. */
void coherence_give_back(void);

/* The rest is for the holder of the hub's lock. */

extern struct coherence_protocol coherence_node;
extern struct coherence_map coherence_mappings;
/* If set, it is told of each wait for a page. `again`: this node has lost the page before. */
extern void (*coherence_on_wait)(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                                 bool again, uint64_t ns);

/* Like coherence_map_set, for a map that starts zeroed and grows as it needs. */
void coherence_record(struct coherence_map *map, struct coherence_mapping mapping);
void coherence_offer(unsigned node, uintptr_t address);
void coherence_count(struct job_counters *counters);
void coherence_read_activity(struct job_activity *activity);
/* A thread has come or gone for good, so pages will have to settle anew. */
void coherence_note_move(void);
/* Stops this node from asking for pages, and calls `quiet` once it awaits no answer. */
void coherence_pause(void (*quiet)(void));
void coherence_resume(void);

#endif
