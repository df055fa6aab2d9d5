/* Tells a page's first transfer from later ones, for placement. Any thread; no two for the same page. */
#ifndef OPENPOP_COHERENCE_ARRIVALS_H
#define OPENPOP_COHERENCE_ARRIVALS_H

#include "node/coherence/table.h"

void coherence_arrivals_open(void);

/* These pages have come to this node. Returns how many had not since the last restart. A program that maps
 * the same addresses again and again pays for them every time, so those do not count as new. */
uint64_t coherence_arrivals_note(struct coherence_run run);
void coherence_arrivals_restart(void);

#endif
