/* Page frames that are moved into and out of tracked memory with UFFDIO_MOVE. A pool keeps the frames of
 * pages that leave for pages that arrive, which saves freeing, allocating, clearing and charging them. It
 * grows only on request, up to 128 MiB for each CPU and 1/32 of the machine's memory or of `ulimit -v`.
 *
 * A call that returns a size has dealt with that much of the start of its range, perhaps nothing.
 * The caller does the rest in the ordinary way. A moved frame is always writable, so read-only copies cannot
 * use one. Any thread; no call waits for another. */
#ifndef OPENPOP_LINUX_FRAMES_H
#define OPENPOP_LINUX_FRAMES_H

#include "node/linux/pages.h"

/* Unless this has returned true, which takes Linux 6.18, the others do nothing. The pool takes a small part
 * of the machine's memory, or of `memory_limit` unless that is 0. */
bool linux_frames_open(int userfaultfd, size_t page_size, uint64_t memory_limit);

/* Lets the pool hold that many more bytes. */
void linux_frames_grow(size_t size);
/* Makes present pages absent, and keeps their frames. */
size_t linux_frames_keep(struct linux_range range);
/* The same for a whole range without holes, or else returns NULL. It returns the pages' last contents, which
 * can be read until they are released. */
const void *linux_frames_evict(struct linux_range range, bool writable);
void linux_frames_release(const void *contents);
/* Fills absent pages with `data`, in frames of that NUMA node. No thread ever sees one half filled. */
size_t linux_frames_install(struct linux_range range, const void *data, int numa_node);
/* Fills absent pages with one huge page of zeros, if the range is aligned and the system grants one. */
size_t linux_frames_clear_huge(struct linux_range range);

#endif
