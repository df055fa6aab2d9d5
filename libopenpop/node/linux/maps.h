/* The process's own mappings and page tables, read from /proc without libc. One thread at a time. */
#ifndef OPENPOP_LINUX_MAPS_H
#define OPENPOP_LINUX_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum linux_mapping_source {
    LINUX_MAPPING_ANONYMOUS,
    LINUX_MAPPING_FILE,
    LINUX_MAPPING_STACK,
    LINUX_MAPPING_VDSO,
    LINUX_MAPPING_OTHER, /* shared, or the kernel's own */
};

struct linux_mapping {
    uintptr_t start, end;
    int protection;
    enum linux_mapping_source source;
};

/* Returns how many mappings there are, which may exceed `capacity`, or -errno. */
long linux_maps_read(struct linux_mapping *mappings, size_t capacity);

/* Whether the kernel can read there. It grows the main stack as a thread's access would. Any thread. */
bool linux_maps_can_read(uintptr_t address);
/* Whether the whole pages of the range are free of holes. Any thread. */
bool linux_maps_covers(uintptr_t start, uintptr_t end);

/* Sets own[i] if page first + i has contents of its own, in memory or in swap: it is not untouched, and in
 * a mapping `of_file` not the file's. `pagemap` is /proc/self/pagemap. Returns 0 or -errno. */
#define LINUX_MAPS_BATCH 512
long linux_maps_own_pages(int pagemap, uint64_t first, size_t count, bool of_file,
                          bool own[LINUX_MAPS_BATCH]);

#endif
