/* The job's address space. The origin's kernel picks every address, and the other nodes mirror it.
 *
 * All but dsm_space_open are for the origin's threads, between dsm_space_begin and dsm_space_end, on a
 * private stack and without the hub's lock. Ranges are whole pages. */
#ifndef OPENPOP_DSM_SPACE_H
#define OPENPOP_DSM_SPACE_H

#include "dsm/driver.h"

void dsm_space_open(void);

/* One thread at a time may be between these. */
void dsm_space_begin(struct dsm_thread *thread);
void dsm_space_end(void);
/* From now to the end, no page is on its way and no other thread gets one. */
void dsm_space_stop(void);

/* Steps through the shared parts of [*from, end). */
bool dsm_space_next(uint64_t *from, uint64_t end, struct dsm_mapping *part);

enum dsm_contents {
    DSM_EMPTY,  /* no page has been touched */
    DSM_IN_USE, /* the origin has what there is */
};

/* Whether any page of the range differs from its file, or from zeros. */
bool dsm_space_has_own_pages(uint64_t start, uint64_t end);
/* Shares a mapping that the origin has just made, where none was shared. */
void dsm_space_share(struct dsm_mapping mapping, enum dsm_contents contents);
/* mprotect, on every node. At the origin, that of a constant mapping is the caller's job. Pages that cannot
 * be read must have been gathered. */
void dsm_space_protect(struct dsm_mapping mapping);

/* Stops faults on a gathered range at the origin, for mremap or in a fork's child. dsm_space_protect undoes
 * it. */
void dsm_space_expose(uint64_t start, uint64_t end);

/* These stop the space themselves. */

/* Gives the origin `right` to every page that has been touched. With `untouched`, to the others too. */
void dsm_space_gather(uint64_t start, uint64_t end, enum dsm_right right, bool untouched);
/* Unmaps the range on the other nodes. The origin's own mapping is the caller's to remove or replace. */
void dsm_space_forget(uint64_t start, uint64_t end);
/* Empties the tracked pages of the range on every node. */
void dsm_space_discard(uint64_t start, uint64_t end);

/* For a fault that may have raced with a change: waits for another thread's to end, and counts them. Any
 * thread. */
void dsm_space_await_change(struct dsm_thread *thread);
uint32_t dsm_space_generation(void);

#endif
