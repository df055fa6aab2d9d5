/* The job's address space. The origin's kernel picks every address. Memory is local at first, and only
 * changes to what has since been shared (see share.h) concern the other nodes.
 *
 * Unless said otherwise, these are for the origin's threads, between dsm_space_begin and dsm_space_end, on a
 * private stack and without the hub's lock. Ranges are whole pages. */
#ifndef OPENPOP_DSM_SPACE_H
#define OPENPOP_DSM_SPACE_H

#include "dsm/share.h"

void dsm_space_open(void);

/* One thread at a time may be between these. Meanwhile nothing becomes shared. */
void dsm_space_begin(struct dsm_thread *thread);
void dsm_space_end(void);

/* Steps through the known parts of [*from, end). */
bool dsm_space_next(uint64_t *from, uint64_t end, struct dsm_mapping *part);

/* Before the kernel may remove the range. If any of it is shared, then from now to the end no page is on its
 * way and no other thread gets one. */
void dsm_space_stop(uint64_t start, uint64_t end);
/* After the kernel has removed or replaced the range, or changed local memory. The kind is local or absent.
 */
void dsm_space_set(struct dsm_mapping mapping);
/* Changes flags at the origin alone. So DSM_LOCKED may change only where memory is local or loaded. */
void dsm_space_mark(uint64_t start, uint64_t end, uint32_t set, uint32_t cleared);
/* While the job starts: the other nodes keep their own mapping if it is loaded, and else remove it. */
void dsm_space_begin_with(struct dsm_mapping mapping);

/* Makes the range local again, with its contents. */
void dsm_space_withdraw(uint64_t start, uint64_t end);
/* These three are for a tracked anonymous mapping. It must stay readable. */
bool dsm_space_is_used_elsewhere(struct dsm_mapping mapping);
void dsm_space_protect(struct dsm_mapping mapping);
void dsm_space_discard(struct dsm_mapping mapping);

/* Stops the range, and gives the origin a copy of every page that has been touched. */
void dsm_space_fetch(uint64_t start, uint64_t end);
/* In a fork's child: leaves a fetched range to the kernel. */
void dsm_space_expose(uint64_t start, uint64_t end);

/* Outside dsm_space_begin. Between these two the kernel may use the pin's pages, for any time. A thread of
 * another node that touches one comes home. */
void dsm_space_pin(struct dsm_thread *thread, struct dsm_pin *pin);
void dsm_space_unpin(const struct dsm_pin *pin);

/* For a fault that may have raced with a change, on any node: waits for another thread's change to end, and
 * returns the count of those to shared memory. */
uint32_t dsm_space_settle(struct dsm_thread *thread);

#endif
