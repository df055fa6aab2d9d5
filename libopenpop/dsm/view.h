/* While a writable private mapping of a file is tracked, anonymous memory stands in its place. The kernel's
 * own mapping waits at another address, as the view from which untouched pages are filled. At the origin,
 * with the hub's lock. */
#ifndef OPENPOP_DSM_VIEW_H
#define OPENPOP_DSM_VIEW_H

#include "dsm/map.h"

/* Moves the mapping away, and sets its view_offset. False if the kernel cannot move it in one piece. */
bool dsm_view_make(struct dsm_mapping *mapping);
/* Moves it back, with the pages that were written. They must have been fetched. */
void dsm_view_restore(struct dsm_mapping mapping);
void dsm_view_remove(struct dsm_mapping mapping);

#endif
