/* What threads ask of the page protocol: a page fault enters at coherence_fault. For any thread that is on a
 * private stack and holds no channel's lock, unless said otherwise. */
#ifndef OPENPOP_COHERENCE_DRIVER_H
#define OPENPOP_COHERENCE_DRIVER_H

#include "common/job/launch.h"
#include "node/coherence/plan.h"
#include "node/coherence/shard.h"

/* Counts the faults in a row at which a thread's registers were the same, so that it made no progress. */
struct coherence_repeats {
    uint64_t digest;
    unsigned count;
};

static inline unsigned coherence_count_repeat(struct coherence_repeats *repeats, uint64_t digest)
{
    *repeats = (struct coherence_repeats){digest, digest == repeats->digest ? repeats->count + 1 : 0};
    return repeats->count;
}

/* One for each thread, private to its node. Starts zeroed. */
struct coherence_thread {
    struct coherence_access access;
    struct coherence_readahead ahead;
    struct coherence_plan plan;
    uint8_t observed[256]; /* runs without a plan, for the listener's sake, by a hash of the phase's key */
    bool holding;
    struct coherence_repeats tracked, unshared; /* faults on each kind of memory */
    uint64_t faults, fault_ns;
};

void coherence_open(const struct job_launch *job, size_t page_size);

/* Returns when the thread may try again; false if the address is not in tracked memory on this node, or
 * the program has not given it the PROT_ bit that the access `needs`. */
bool coherence_fault(struct coherence_thread *thread, uintptr_t address, int needs, uint64_t digest,
                     uintptr_t instruction);
/* Gets `right` to a page, and to what it can of `window`. */
void coherence_fetch(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                     struct coherence_run window);
/* Gets the right to write a page that is to be lent, if it is still the program's to write. */
void coherence_prepare_loan(struct coherence_thread *thread, uint64_t page);
/* Ends the thread's holds. Call it before the thread waits for another, leaves the node or ends. */
void coherence_release_holds(struct coherence_thread *thread);
/* Fetches what the thread's plan foresees; see plan.h. True for the first thread of this node to begin. */
bool coherence_begin_phase(struct coherence_thread *thread, uint64_t key, uint16_t number,
                           unsigned team_size);
/* Starts to fetch those pages of the run that are shared. */
void coherence_prefetch(struct coherence_run run, enum coherence_right right);
/* Has the origin fetch the bytes from `first` to `last`, which need not be mapped. Does not wait. */
void coherence_release(uintptr_t first, uintptr_t last);
/* Releases every page of writable memory that this node holds, and perhaps some between them. */
void coherence_give_back(void);

enum coherence_wait {
    COHERENCE_WAIT_FIRST,   /* at a fault, for a page that this node has never lost */
    COHERENCE_WAIT_AGAIN,   /* for one that it has */
    COHERENCE_WAIT_TURN,    /* at a fault, for the node's turn in a reduction */
    COHERENCE_WAIT_PLANNED, /* as a phase begins, for no page in particular */
};

/* Counts a wait of the thread's, and tells the listener. */
void coherence_report_wait(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                           enum coherence_wait kind, uint64_t ns);
/* If set, the thread calls it after each wait, with no channel's lock. */
typedef void coherence_wait_listener(struct coherence_thread *thread, uint64_t page,
                                     enum coherence_right right, enum coherence_wait kind, uint64_t ns);
extern coherence_wait_listener *_Atomic coherence_on_wait;

/* The rest may be called with any lock or none. */

/* These add this node's counts. */
void coherence_count(struct job_counters *counters);
void coherence_read_activity(struct job_activity *activity);
/* A thread has been assigned to this node or away from it, so every page counts as new once more. */
void coherence_note_move(void);

#endif
