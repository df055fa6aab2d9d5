/* Keeps the page tables in step with this node's rights and with the program's protections. A failure ends
 * the job. Calls that change pages need the locks of their shards, unless the protocol is paused. */
#ifndef OPENPOP_COHERENCE_PAGES_H
#define OPENPOP_COHERENCE_PAGES_H

#include "node/coherence/state.h"

/* Uses userfaultfd, unless it is unavailable or `use_mprotect`. The limit is as in struct job_launch. */
void coherence_pages_open(bool use_mprotect, uint64_t memory_limit);
/* Whether such a signal can be a fault on a tracked page. */
bool coherence_pages_claims(int signal, int code);
/* Whether the kernel would give the mapping huge pages if it were not tracked. */
bool coherence_pages_would_be_huge(const struct coherence_mapping *mapping);

/* The calling thread is going to use these pages, so they should come to its NUMA node. Needs no lock. */
void coherence_pages_expect(struct coherence_run run);
void coherence_pages_install(struct coherence_run run, const void *data, bool writable);
void coherence_pages_clear(struct coherence_run run, bool to_write);
void coherence_pages_protect(struct coherence_run run, bool writable);
void coherence_pages_drop(struct coherence_run run);
/* Drops pages that all have the same right, and returns their contents, which last until they are released.
 * Or does nothing, and returns NULL. */
const void *coherence_pages_evict(struct coherence_run run);
void coherence_pages_release(const void *contents);

/* Makes a tracked mapping without pages, in place of whatever was there. */
void coherence_pages_map(struct coherence_mapping mapping);
/* Begins to track an anonymous mapping. Once the table has the pages that are present, adopt them. */
void coherence_pages_track(struct coherence_mapping mapping);
void coherence_pages_adopt(struct coherence_mapping mapping);
/* Gives the mapping its protection, as far as this node's rights to its pages go. */
void coherence_pages_reprotect(struct coherence_mapping mapping);
/* Both hand the mapping back to the kernel, the second in a fork's child. Absent pages then read as zeros. */
void coherence_pages_untrack(struct coherence_mapping mapping);
void coherence_pages_expose(struct coherence_mapping mapping);

#endif
