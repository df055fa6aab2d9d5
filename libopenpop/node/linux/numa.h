/* Puts a page on the NUMA node of the thread that asked for it, whichever thread installs it. All of this is
 * best effort. It does nothing on a machine with one NUMA node, or under a memory policy of the user's.
 * Any thread; no call waits for another. */
#ifndef OPENPOP_LINUX_NUMA_H
#define OPENPOP_LINUX_NUMA_H

#include "node/linux/pages.h"

#define LINUX_NUMA_ANY (-1)

void linux_numa_open(void);

/* Makes the calling thread's NUMA node the home of the range. */
void linux_numa_claim(struct linux_range range);
/* Returns the home of the range's first page, and cuts the range where the home changes. */
int linux_numa_home(struct linux_range *range);
/* The NUMA node on which a present page lies. */
int linux_numa_node_of(uintptr_t address);

/* Has the calling thread's new pages come from that node. If it returns true, call linux_numa_reset soon. */
bool linux_numa_prefer(int node);
void linux_numa_reset(void);

#endif
