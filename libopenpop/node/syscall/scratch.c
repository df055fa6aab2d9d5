#include "node/syscall/scratch.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"

#include <sys/mman.h>

/* Mappings go into a reserved range above the threads' slots. Elsewhere one could fill a hole that a bad
 * pointer of the call leads to. */
#define AREA_SIZE ((FREESTANDING_NODE_LOCAL - FREESTANDING_THREADS) / 2)
#define AREA (FREESTANDING_NODE_LOCAL - AREA_SIZE)
#define LEAST_MAPPING ((size_t)1 << 20)

/* At the start of each mapping. The list's head is in the slot, so that the mappings that a vfork child
 * leaves behind at exec can be freed. */
struct header {
    struct header *older;
    size_t size;
};

static _Atomic uint64_t area_used;

void *syscall_scratch_map(struct syscall_scratch *scratch, size_t size)
{
    size_t whole = BASE_ROUND_UP(size, coherence_page_size) + coherence_page_size;
    long start = -EEXIST;
    while (start == -EEXIST) {
        uint64_t offset = atomic_fetch_add(&area_used, whole + coherence_page_size) % AREA_SIZE;
        if (offset + whole < AREA_SIZE)
            start = ARCH_SYSCALL(SYS_mmap, AREA + offset, whole, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    }
    if (arch_syscall_failed(start))
        return NULL;
    *(struct header *)start = (struct header){scratch->thread->overflow, whole};
    scratch->mapping = scratch->thread->overflow = (void *)start;
    return (char *)start + whole - size;
}

void *syscall_scratch_take(struct syscall_scratch *scratch, size_t size)
{
    size_t alignment = size >= coherence_page_size ? coherence_page_size : 16;
    size_t offset = BASE_ROUND_UP(scratch->used, alignment);
    if (offset + size <= THREAD_SCRATCH_SIZE) {
        scratch->used = offset + size;
        return scratch->thread->scratch + offset;
    }
    char *block = (char *)BASE_ROUND_UP((uintptr_t)scratch->next, alignment);
    if (!block || size > (size_t)(scratch->end - block)) {
        size_t room = BASE_MAX(BASE_ROUND_UP(size, coherence_page_size), LEAST_MAPPING);
        if (!(block = syscall_scratch_map(scratch, room)))
            return NULL;
        scratch->end = block + room;
    }
    scratch->next = block + size;
    return block;
}

void syscall_scratch_rewind(struct syscall_scratch *scratch, struct syscall_scratch mark)
{
    for (struct header *newest; (newest = mark.thread->overflow) != mark.mapping;) {
        mark.thread->overflow = newest->older;
        ARCH_SYSCALL(SYS_munmap, newest, newest->size);
    }
    *scratch = mark;
}

void syscall_scratch_release(struct thread *thread)
{
    struct syscall_scratch empty = {.thread = thread};
    syscall_scratch_rewind(&empty, empty);
}
