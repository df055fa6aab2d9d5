#include "cluster/image.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/space.h"

#include <sys/mman.h>

enum {
    MAPPINGS_MAX = 16384
};
/* How much of the main stack can be shared. The kernel grows it, within the limit of the moment. */
#define STACK_ROOM (UINT64_C(1) << 44)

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

static void admit(struct os_mapping found)
{
    struct dsm_mapping mapping = {
        .start = found.start, .end = found.end, .protection = found.protection, .kind = DSM_LOCAL};
    if (found.start >= found.end)
        return;
    if (found.source == OS_MAPPING_STACK) {
        mapping.flags = DSM_STACK;
        dsm_share_set_stack_top(found.end);
    } else if (found.source == OS_MAPPING_FILE) {
        mapping.flags = DSM_FILE;
        /* What the loader has written, such as its choice of memcpy for this CPU, must be the origin's. */
        if (!(found.protection & PROT_WRITE) && !dsm_share_has_own_pages(mapping))
            mapping.kind = DSM_LOADED;
    }
    dsm_space_begin_with(mapping);
}

void cluster_image_share(struct cluster_thread *thread)
{
    uintptr_t ours = base_bare_own_start(), after_ours = BASE_ROUND_UP(base_bare_own_end(), dsm_page_size);
    dsm_space_begin(&thread->dsm);
    for (size_t i = 0; i < count; i++) {
        struct os_mapping below = mappings[i], above = mappings[i];
        if (below.source == OS_MAPPING_STACK) {
            below.start = BASE_MAX(i ? mappings[i - 1].end : 0, below.end - STACK_ROOM);
            admit(below);
        } else if (below.source != OS_MAPPING_OTHER && below.source != OS_MAPPING_VDSO &&
                   (below.end <= BASE_BARE_MEMORY || below.start >= BASE_BARE_END)) {
            /* The kernel may have joined our bss to a neighbour. */
            below.end = BASE_MIN(below.end, ours);
            above.start = BASE_MAX(above.start, after_ours);
            admit(below);
            admit(above);
        }
    }
    dsm_space_end();
}
