/* The process's own mappings and page tables, read from /proc without libc. One thread at a time. */
#ifndef OPENPOP_OS_MAPS_H
#define OPENPOP_OS_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum os_mapping_source {
    OS_MAPPING_ANONYMOUS,
    OS_MAPPING_FILE,
    OS_MAPPING_STACK,
    OS_MAPPING_VDSO,
    OS_MAPPING_OTHER, /* shared, or the kernel's own */
};

struct os_mapping {
    uintptr_t start, end;
    int protection;
    enum os_mapping_source source;
};

/* Returns how many mappings there are, which may exceed `capacity`, or -errno. */
long os_maps_read(struct os_mapping *mappings, size_t capacity);

/* Whether the kernel can read there. It grows the main stack as a thread's access would. Any thread. */
bool os_maps_can_read(uintptr_t address);
/* Whether the whole pages of the range are free of holes. Any thread. */
bool os_maps_covers(uintptr_t start, uintptr_t end);

/* Sets own[i] if page first + i has contents of its own, in memory or in swap: it is not untouched, and in
 * a mapping `of_file` not the file's. `pagemap` is /proc/self/pagemap. Returns 0 or -errno. */
#define OS_MAPS_BATCH 512
long os_maps_own_pages(int pagemap, uint64_t first, size_t count, bool of_file, bool own[OS_MAPS_BATCH]);

#endif
