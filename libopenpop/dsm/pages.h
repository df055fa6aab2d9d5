/* Keeps the hardware's view of tracked pages in step with the protocol's and the program's. A failure ends
 * the job. Calls that change pages need the hub's lock, or the space stopped. */
#ifndef OPENPOP_DSM_PAGES_H
#define OPENPOP_DSM_PAGES_H

#include "dsm/map.h"
#include "dsm/protocol.h"

/* Uses userfaultfd, unless it is not to be had or `use_mprotect`. */
void dsm_pages_open(bool use_mprotect);
/* Whether such a signal can be a fault on a tracked page. */
bool dsm_pages_claims(int signal, int code);

void dsm_pages_install(struct dsm_run run, const void *data, bool writable);
void dsm_pages_clear(struct dsm_run run, bool to_write);
void dsm_pages_protect(struct dsm_run run, bool writable);
void dsm_pages_drop(struct dsm_run run);

/* Makes a tracked mapping without pages, in place of whatever was there. */
void dsm_pages_map(struct dsm_mapping mapping);
/* Begins to track an anonymous mapping. Once the table has the pages that are present, adopt them. */
void dsm_pages_track(struct dsm_mapping mapping);
void dsm_pages_adopt(struct dsm_mapping mapping);
/* Gives the mapping its protection, as far as this node's rights to its pages go. */
void dsm_pages_reprotect(struct dsm_mapping mapping);
/* Both leave the mapping to the kernel, the second in a fork's child. Absent pages then read as zeros. */
void dsm_pages_untrack(struct dsm_mapping mapping);
void dsm_pages_expose(struct dsm_mapping mapping);

#endif
