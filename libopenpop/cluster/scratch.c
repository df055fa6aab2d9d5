#include "cluster/scratch.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "os/raw.h"

#include <sys/mman.h>

/* Above the threads' slots. Elsewhere a mapping could fill a hole that one of the call's pointers leads to.
 */
#define AREA_SIZE ((BASE_BARE_ANCHORS - BASE_BARE_THREADS) / 2)
#define AREA (BASE_BARE_ANCHORS - AREA_SIZE)
#define LEAST_MAPPING ((size_t)1 << 20)

/* At the start of each mapping. The list is in the slot, for a vfork child leaves it behind at exec. */
struct header {
    struct header *older;
    size_t size;
};

static _Atomic uint64_t area_used;

void *cluster_scratch_map(struct cluster_scratch *scratch, size_t size)
{
    size_t whole = BASE_ROUND_UP(size, dsm_page_size) + dsm_page_size;
    long start = -EEXIST;
    while (start == -EEXIST) {
        uint64_t offset = atomic_fetch_add(&area_used, whole + dsm_page_size) % AREA_SIZE;
        if (offset + whole < AREA_SIZE)
            start = OS_RAW(SYS_mmap, AREA + offset, whole, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    }
    if (os_raw_failed(start))
        return NULL;
    *(struct header *)start = (struct header){scratch->thread->overflow, whole};
    scratch->mapping = scratch->thread->overflow = (void *)start;
    return (char *)start + whole - size;
}

void *cluster_scratch_take(struct cluster_scratch *scratch, size_t size)
{
    size_t alignment = size >= dsm_page_size ? dsm_page_size : 16;
    size_t offset = BASE_ROUND_UP(scratch->used, alignment);
    if (offset + size <= CLUSTER_SCRATCH_SIZE) {
        scratch->used = offset + size;
        return scratch->thread->scratch + offset;
    }
    char *block = (char *)BASE_ROUND_UP((uintptr_t)scratch->next, alignment);
    if (!block || size > (size_t)(scratch->end - block)) {
        size_t room = BASE_MAX(BASE_ROUND_UP(size, dsm_page_size), LEAST_MAPPING);
        if (!(block = cluster_scratch_map(scratch, room)))
            return NULL;
        scratch->end = block + room;
    }
    scratch->next = block + size;
    return block;
}

void cluster_scratch_rewind(struct cluster_scratch *scratch, struct cluster_scratch mark)
{
    for (struct header *newest; (newest = mark.thread->overflow) != mark.mapping;) {
        mark.thread->overflow = newest->older;
        OS_RAW(SYS_munmap, newest, newest->size);
    }
    *scratch = mark;
}
