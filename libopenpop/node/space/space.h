/* The job's address space. The origin's kernel picks every address. Memory is local at first, and only
 * changes to what has since been shared (see share.h) concern other nodes (see mirror.h).
 *
 * Unless said otherwise, these are for the origin's threads, between space_begin and space_end, on a
 * private stack and without the progress lock. Ranges are whole pages. */
#ifndef OPENPOP_SPACE_SPACE_H
#define OPENPOP_SPACE_SPACE_H

#include "node/space/share.h"

void space_open(void);

/* One thread at a time may be between these. Meanwhile nothing becomes shared. */
void space_begin(struct coherence_thread *thread);
void space_end(void);

/* Steps through the known parts of [*from, end). */
bool space_next(uint64_t *from, uint64_t end, struct coherence_mapping *part);

/* Call before the kernel may remove the range. If any of it is shared, pauses the protocol on the nodes
 * that share it until space_end: none of its pages is in flight, and no other thread gets one. */
void space_stop(uint64_t start, uint64_t end);
/* Records a local or absent mapping, after the kernel has removed, replaced or changed what was there. */
void space_set(struct coherence_mapping mapping);
/* Changes flags at the origin alone. So COHERENCE_LOCKED may change only where memory is local or loaded. */
void space_mark(uint64_t start, uint64_t end, uint32_t set, uint32_t cleared);

/* Makes the range local again, with its contents. */
void space_withdraw(uint64_t start, uint64_t end);
/* These two are for a tracked anonymous mapping. The first must leave it readable. It does nothing and
 * returns false if no other node has a page of it, since withdrawing is then cheaper. */
bool space_protect(struct coherence_mapping mapping);
void space_discard(struct coherence_mapping mapping);

/* Stops the range, and gives the origin a copy of every page that has been touched. */
void space_fetch(uint64_t start, uint64_t end);
/* In a fork's child: leaves a fetched range to the kernel. */
void space_expose(uint64_t start, uint64_t end);

/* Outside space_begin. Between these two the kernel may use the pin's pages, for any time. A thread of
 * another node that touches one migrates home. */
void space_pin(struct coherence_thread *thread, struct space_pinned_range *pin);
void space_unpin(const struct space_pinned_range *pin);

/* For a fault that may have raced with a change of mappings, on any node. Waits until no other thread is
 * inside space_begin, and returns how many changes shared memory has had. */
uint32_t space_settle(struct coherence_thread *thread);

#endif
