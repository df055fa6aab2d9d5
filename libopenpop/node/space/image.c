#include "node/space/image.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/space/mirror.h"
#include "node/space/space.h"

#include <sys/mman.h>

enum {
    MAPPINGS_MAX = 16384
};
/* How much of the main stack can be shared. The kernel grows it, within the limit of the moment. */
#define STACK_ROOM (UINT64_C(1) << 44)

static struct linux_mapping *mappings;
static size_t count;

static bool is_code(const struct linux_mapping *mapping)
{
    return (mapping->protection & PROT_EXEC) && !(mapping->protection & PROT_WRITE) &&
           mapping->source != LINUX_MAPPING_OTHER;
}

uint64_t space_image_survey(void)
{
    mappings = freestanding_map(MAPPINGS_MAX * sizeof *mappings);
    count = (size_t)freestanding_check(linux_maps_read(mappings, MAPPINGS_MAX), "read /proc/self/maps");
    if (count > MAPPINGS_MAX)
        freestanding_fatal("the program starts with more than %d mappings", MAPPINGS_MAX);
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++)
        if (is_code(&mappings[i]))
            digest = ((digest ^ mappings[i].start) * UINT64_C(0x100000001b3)) ^ mappings[i].end;
    return digest;
}

struct linux_mapping space_image_vdso(void)
{
    for (size_t i = 0; i < count; i++)
        if (mappings[i].source == LINUX_MAPPING_VDSO)
            return mappings[i];
    return (struct linux_mapping){0};
}

bool space_image_is_same_code(uintptr_t address, uintptr_t other)
{
    for (const struct linux_mapping *each = mappings; each < mappings + count; each++)
        if (address >= each->start && address < each->end)
            return is_code(each) && other >= each->start && other < each->end;
    return false;
}

/* Returns the end of the list. */
static struct coherence_mapping *add_mapping(struct coherence_mapping *end, struct linux_mapping found)
{
    struct coherence_mapping mapping = {
        .start = found.start, .end = found.end, .protection = found.protection, .kind = COHERENCE_LOCAL};
    if (found.start >= found.end)
        return end;
    if (found.source == LINUX_MAPPING_STACK) {
        mapping.flags = COHERENCE_STACK;
        space_share_set_stack_top(found.end);
    } else if (found.source == LINUX_MAPPING_FILE) {
        mapping.flags = COHERENCE_FILE;
        /* Pages that the loader has written, as with its choice of memcpy, must come from the origin. */
        if (!(found.protection & PROT_WRITE) && !space_share_has_own_pages(mapping))
            mapping.kind = COHERENCE_LOADED;
    }
    *end = mapping;
    return end + 1;
}

void space_image_share(struct thread *thread)
{
    uintptr_t ours = freestanding_own_start(),
              after_ours = BASE_ROUND_UP(freestanding_own_end(), coherence_page_size);
    size_t size = 2 * count * sizeof(struct coherence_mapping);
    struct coherence_mapping *list = freestanding_map(size), *end = list;
    space_begin(&thread->coherence);
    for (size_t i = 0; i < count; i++) {
        struct linux_mapping below = mappings[i], above = mappings[i];
        if (below.source == LINUX_MAPPING_STACK) {
            below.start = BASE_MAX(i ? mappings[i - 1].end : 0, below.end - STACK_ROOM);
            end = add_mapping(end, below);
        } else if (below.source != LINUX_MAPPING_OTHER && below.source != LINUX_MAPPING_VDSO &&
                   (below.end <= FREESTANDING_MEMORY || below.start >= FREESTANDING_END)) {
            /* The kernel may have joined our bss to a neighbour. */
            below.end = BASE_MIN(below.end, ours);
            above.start = BASE_MAX(above.start, after_ours);
            end = add_mapping(add_mapping(end, below), above);
        }
    }
    space_mirror_start(list, (size_t)(end - list));
    space_end();
    freestanding_unmap(list, size);
}
