/* Huge blocks, each in a mapping of its own. Any thread. Sizes and alignments are at most HEAP_MAX_SIZE. */
#ifndef OPENPOP_HEAP_HUGE_H
#define OPENPOP_HEAP_HUGE_H

#include "runtime/heap/run.h"

/* glibc starts such a block 16 bytes into a page, and the same cache layout gives the same speed. A blocked
 * factorisation of 4,096 columns is a tenth slower if it starts on a cache line. */
#define HEAP_HUGE_LEAD 16

/* Zeroed and untouched, `lead` bytes past an aligned page. NULL when memory runs out. */
void *heap_huge_alloc(unsigned domain, int numa_node, size_t alignment, size_t lead, size_t size);
void heap_huge_free(struct heap_run *run);
/* Moves pages instead of copying them. NULL leaves the block as it was. */
void *heap_huge_resize(struct heap_run *run, size_t size);

#endif
