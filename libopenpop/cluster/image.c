#include "cluster/image.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/memory.h"
#include "dsm/space.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MAPPINGS_MAX = 16384
};
/* The main stack under `ulimit -s unlimited`. */
#define STACK_MAX (UINT64_C(64) << 30)
#define STACK_GAP (UINT64_C(1) << 20)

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

/* The main stack as it is shared, and the lowest address that is free for it. */
static struct os_mapping main_stack;
static uintptr_t stack_floor;

static uint64_t stack_limit(void)
{
    struct rlimit limit = {0};
    OS_RAW(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    return limit.rlim_cur;
}

static uintptr_t stack_start_by_limit(void)
{
    uint64_t size = BASE_ROUND_DOWN(BASE_MIN(stack_limit(), STACK_MAX), dsm_page_size);
    return BASE_MIN(BASE_MAX(main_stack.end - size, stack_floor), main_stack.start);
}

/* Tracked memory cannot grow by itself, so the stack gets its full size now. */
static void share_stack(const struct os_mapping *stack, uintptr_t floor)
{
    main_stack = *stack;
    stack_floor = floor + STACK_GAP;
    main_stack.start = stack_start_by_limit();
    cluster_memory_share_stack(main_stack.start, stack->start, stack->end, stack->protection);
}

void cluster_image_follow_stack_limit(struct cluster_thread *thread)
{
    dsm_space_begin(&thread->dsm);
    const struct dsm_mapping *lowest = dsm_map_at(&dsm_mappings, main_stack.start);
    struct dsm_mapping more = {stack_start_by_limit(), main_stack.start, lowest ? lowest->protection : 0,
                               DSM_TRACKED};
    if (!os_raw_failed(OS_RAW(SYS_mmap, more.start, more.end - more.start, more.protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0))) {
        dsm_space_share(more, DSM_EMPTY);
        main_stack.start = more.start;
    }
    dsm_space_end();
}

void cluster_image_explain_crash(uintptr_t address)
{
    if (main_stack.start - address < STACK_GAP && main_stack.end - address <= stack_limit())
        base_bare_warn(
            "the main stack ends at %lu MiB in this job: raise 'ulimit -s' before it starts, up to %lu GiB",
            (main_stack.end - main_stack.start) >> 20, STACK_MAX >> 30);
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

void cluster_image_share(struct cluster_thread *thread)
{
    uintptr_t ours = base_bare_own_start(), after_ours = BASE_ROUND_UP(base_bare_own_end(), dsm_page_size);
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
