/* Per-domain arenas. Two domains never get blocks on one page, any thread may free any block, and freed
 * memory is reused and given back. Thread exit and fork are safe. Any thread, also before constructors have
 * run.
 *
 * An allocation returns NULL, with errno set to ENOMEM, when memory runs out; otherwise errno stays as it
 * was. A size of 0 gives a block too. Blocks are aligned to HEAP_ALIGNMENT, and release with heap_free. One
 * of at most 1024 bytes whose size is a multiple of a power of two is aligned to that power. */
#ifndef OPENPOP_HEAP_HEAP_H
#define OPENPOP_HEAP_HEAP_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/heap/limits.h"

/* From now on the calling thread allocates in `domain` (below HEAP_MAX_DOMAINS); threads start in domain 0.
 * The domain's new memory prefers `numa_node`; -1 states no preference. Cheap when nothing changes. */
void heap_set_domain(unsigned domain, int numa_node);

void *heap_alloc(size_t size) __attribute__((malloc));
void *heap_alloc_zeroed(size_t size) __attribute__((malloc));
/* `alignment` is a power of two. */
void *heap_alloc_aligned(size_t alignment, size_t size) __attribute__((malloc));

/* `block` may be NULL. On failure it stays as it was. A block that moves goes to the caller's domain. */
void *heap_realloc(void *block, size_t size);
/* The same, but the result always lies in `domain`. */
void *heap_realloc_to(unsigned domain, int numa_node, void *block, size_t size);

/* `block` may be NULL. A pointer that is plainly not a live block ends the process with a message. */
void heap_free(void *block);

/* At least the size that was asked for; 0 for NULL. */
size_t heap_usable_size(const void *block);

/* Gives back now all the free memory that no other running thread holds. Returns whether there was any. */
bool heap_trim(void);

#endif
