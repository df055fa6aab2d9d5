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
void dsm_pages_protect(struct dsm_run run, bool writable);
void dsm_pages_drop(struct dsm_run run);

/* Both give the mapping its protection, as far as this node's rights to its pages go. */
void dsm_pages_track(struct dsm_mapping mapping);
void dsm_pages_reprotect(struct dsm_mapping mapping);
/* Gives it its whole protection, for mremap or a fork's child. Pages that are absent then read as zeros. */
void dsm_pages_expose(struct dsm_mapping mapping);
/* Before mremap moves a gathered mapping. The kernel stops tracking what it moves, but only after joining it
 * to any tracked neighbours, which would then be lost too. */
void dsm_pages_untrack(struct dsm_mapping mapping);

#endif
