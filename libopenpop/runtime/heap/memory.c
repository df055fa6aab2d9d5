#include "runtime/heap/memory.h"

#include "common/job/job.h"
#include "runtime/heap/sanitizer.h"

#include <errno.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_NUMA_NODES = 1024,
    MASK_WORD_BITS = sizeof(unsigned long) * CHAR_BIT,
};

size_t heap_system_page_size(void)
{
    return getauxval(AT_PAGESZ);
}

bool heap_memory_is_limited(void)
{
    struct rlimit space, data;
    return getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

static void prefer(void *start, size_t size, int numa_node, unsigned flags)
{
    if (numa_node < 0 || numa_node >= MAX_NUMA_NODES || job_current)
        return;
    int saved = errno;
    unsigned long mask[MAX_NUMA_NODES / MASK_WORD_BITS] = {0};
    mask[numa_node / MASK_WORD_BITS] = 1UL << (numa_node % MASK_WORD_BITS);
    /* The kernel reads one bit fewer than it is told. Containers often refuse; first touch then decides. */
    (void)syscall(SYS_mbind, start, size, MPOL_PREFERRED, mask, MAX_NUMA_NODES + 1UL, flags);
    errno = saved;
}

void heap_memory_prefer(void *start, size_t size, int numa_node)
{
    prefer(start, size, numa_node, MPOL_MF_MOVE);
}

void *heap_memory_map(size_t size, int numa_node)
{
    int saved = errno;
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    if (start == MAP_FAILED)
        return NULL;
    prefer(start, size, numa_node, 0);
    heap_sanitizer_mapped(start, size);
    return start;
}

void heap_memory_unmap(void *start, size_t size)
{
    heap_sanitizer_unmapping(start, size);
    int saved = errno;
    /* Splitting a merged mapping fails at vm.max_map_count. The pages can still go back. */
    if (munmap(start, size) != 0)
        (void)heap_memory_discard(start, size);
    errno = saved;
}

void *heap_memory_resize(void *start, size_t size, size_t new_size)
{
    /* The sanitizers' shadow memory does not follow mremap. */
    if (HEAP_SANITIZED)
        return NULL;
    int saved = errno;
    void *moved = mremap(start, size, new_size, MREMAP_MAYMOVE);
    errno = saved;
    return moved == MAP_FAILED ? NULL : moved;
}

bool heap_memory_discard(void *start, size_t size)
{
    int saved = errno;
    bool done = madvise(start, size, MADV_DONTNEED) == 0;
    errno = saved;
    return done;
}
