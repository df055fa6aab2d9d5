#include "cluster/image.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/memory.h"
#include "dsm/space.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MAPPINGS_MAX = 16384
};
/* The main stack under `ulimit -s unlimited`. */
#define STACK_MAX (UINT64_C(64) << 30)
#define STACK_GAP (UINT64_C(1) << 20)

/* The linker puts this at the library's start. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static struct os_mapping *mappings;
static size_t count;

static bool is_code(const struct os_mapping *mapping)
{
    return (mapping->protection & PROT_EXEC) && !(mapping->protection & PROT_WRITE) &&
           mapping->source != OS_MAPPING_OTHER;
}

uint64_t cluster_image_survey(void)
{
    mappings = base_bare_map(MAPPINGS_MAX * sizeof *mappings);
    count = (size_t)base_bare_check(os_maps_read(mappings, MAPPINGS_MAX), "read /proc/self/maps");
    if (count > MAPPINGS_MAX)
        base_bare_fatal("the program starts with more than %d mappings", MAPPINGS_MAX);
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++)
        if (is_code(&mappings[i]))
            digest = ((digest ^ mappings[i].start) * UINT64_C(0x100000001b3)) ^ mappings[i].end;
    return digest;
}

struct os_mapping cluster_image_vdso(void)
{
    for (size_t i = 0; i < count; i++)
        if (mappings[i].source == OS_MAPPING_VDSO)
            return mappings[i];
    return (struct os_mapping){0};
}

/* Tracked memory cannot grow by itself, so the stack gets its full size now. */
static void share_stack(const struct os_mapping *stack, uintptr_t floor)
{
    struct rlimit limit = {0};
    OS_RAW(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    uint64_t size = BASE_ROUND_DOWN((uint64_t)BASE_MIN(limit.rlim_cur, STACK_MAX), dsm_page_size);
    uintptr_t start = BASE_MIN(BASE_MAX(stack->end - size, floor + STACK_GAP), stack->start);
    cluster_memory_share_copy(start, stack->end, stack->start - start, stack->protection);
}

static void share_part(struct os_mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    struct dsm_mapping shared = {mapping.start, mapping.end, mapping.protection, DSM_CONSTANT};
    if (mapping.source == OS_MAPPING_ANONYMOUS) {
        shared.kind = DSM_TRACKED;
        dsm_space_share(shared, DSM_IN_USE);
    } else if (mapping.protection & PROT_WRITE) {
        cluster_memory_share_copy(mapping.start, mapping.end, 0, mapping.protection);
    } else {
        /* What the loader has written, such as its choice of memcpy for this CPU, must be the origin's. */
        shared.kind = dsm_space_has_own_pages(mapping.start, mapping.end) ? DSM_CONSTANT : DSM_LOADED;
        dsm_space_share(shared, DSM_IN_USE);
    }
}

static uintptr_t own_end(void)
{
    const Elf64_Phdr *segments = (const void *)((uintptr_t)&own_header + own_header.e_phoff);
    uintptr_t size = 0;
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            size = BASE_MAX(size, segments[i].p_vaddr + segments[i].p_memsz);
    return BASE_ROUND_UP((uintptr_t)&own_header + size, dsm_page_size);
}

void cluster_image_share(struct cluster_thread *thread)
{
    uintptr_t ours = (uintptr_t)&own_header, after_ours = own_end();
    dsm_space_begin(&thread->dsm);
    for (size_t i = 0; i < count; i++) {
        struct os_mapping below = mappings[i], above = mappings[i];
        if (below.source == OS_MAPPING_STACK) {
            share_stack(&below, i ? mappings[i - 1].end : 0);
        } else if (below.source != OS_MAPPING_OTHER && below.source != OS_MAPPING_VDSO &&
                   (below.end <= BASE_BARE_MEMORY || below.start >= BASE_BARE_END)) {
            /* The kernel may have joined our bss to a neighbour. */
            below.end = BASE_MIN(below.end, ours);
            above.start = BASE_MAX(above.start, after_ours);
            share_part(below);
            share_part(above);
        }
    }
    dsm_space_end();
}
