/* The heap's calls to the kernel. Any thread. None of them changes errno. */
#ifndef OPENPOP_HEAP_MEMORY_H
#define OPENPOP_HEAP_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

size_t heap_system_page_size(void);
/* Whether `ulimit -v` or `-d` counts memory that is mapped, used or not. */
bool heap_memory_is_limited(void);

/* Zeroed and untouched, or NULL. */
void *heap_memory_map(size_t size, int numa_node);
void heap_memory_unmap(void *start, size_t size);
/* May move the mapping. NULL leaves it as it was. */
void *heap_memory_resize(void *start, size_t size, size_t new_size);
/* Gives whole system pages back; they read as zero afterwards. Fails on locked memory. */
bool heap_memory_discard(void *start, size_t size);

/* Moves the pages to `numa_node`, and takes later ones from there, if it has room. Does nothing for -1, on a
 * machine with one NUMA node, or in a job that spans machines. */
void heap_memory_prefer(void *start, size_t size, int numa_node);

#endif
