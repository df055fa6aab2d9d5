/* Huge blocks, each in a mapping of its own. Any thread. Sizes and alignments are at most HEAP_MAX_SIZE. */
#ifndef OPENPOP_HEAP_HUGE_H
#define OPENPOP_HEAP_HUGE_H

#include "runtime/heap/run.h"

/* Zeroed and untouched. NULL when memory runs out. */
void *heap_huge_alloc(unsigned domain, int numa_node, size_t alignment, size_t size);
void heap_huge_free(struct heap_run *run);
/* Frees the block, and keeps its mapping for heap_huge_reuse, which returns NULL if it does not fit, or for
 * heap_huge_free. */
void heap_huge_set_aside(struct heap_run *run);
void *heap_huge_reuse(struct heap_run *run, size_t alignment, size_t size);
/* Moves pages instead of copying them. NULL leaves the block as it was. */
void *heap_huge_resize(struct heap_run *run, size_t size);

#endif
