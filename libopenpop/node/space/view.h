/* While a writable private mapping of a file is tracked, anonymous memory stands in its place. The kernel's
 * own mapping is moved to another address, as the view from which untouched pages are filled. At the origin,
 * with the progress lock. */
#ifndef OPENPOP_SPACE_VIEW_H
#define OPENPOP_SPACE_VIEW_H

#include "node/coherence/map.h"

/* Moves the mapping away, and sets its view_offset. False if the kernel cannot move it in one piece. */
bool space_view_make(struct coherence_mapping *mapping);
/* Moves it back, with the pages that were written. They must have been fetched. */
void space_view_restore(struct coherence_mapping mapping);
void space_view_remove(struct coherence_mapping mapping);

#endif
