#include "node/space/view.h"

#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/linux/maps.h"

#include <string.h>
#include <sys/mman.h>

/* Views lie above node-local memory, where they take no address that the program may count on. */
#define VIEWS (FREESTANDING_NODE_LOCAL + (FREESTANDING_END - FREESTANDING_NODE_LOCAL) / 2)

static uint64_t next_view = VIEWS;

/* Returns 0 if there is no room. */
static uint64_t reserve(uint64_t size)
{
    long view;
    do {
        if (next_view + size > FREESTANDING_END)
            next_view = VIEWS;
        view = ARCH_SYSCALL(SYS_mmap, next_view, size, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
        /* The gap keeps two views from counting as one mapping. */
        next_view += size + coherence_page_size;
    } while (view == -EEXIST);
    return arch_syscall_failed(view) ? 0 : (uint64_t)view;
}

static long move(uint64_t from, uint64_t to, uint64_t size)
{
    return ARCH_SYSCALL(SYS_mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

bool space_view_make(struct coherence_mapping *mapping)
{
    uint64_t size = mapping->end - mapping->start, view = reserve(size);
    if (!view)
        return false;
    if (arch_syscall_failed(move(mapping->start, view, size))) {
        ARCH_SYSCALL(SYS_munmap, view, size);
        return false;
    }
    if (mapping->flags & COHERENCE_LOCKED)
        ARCH_SYSCALL(SYS_munlock, view, size);
    mapping->view_offset = view - mapping->start;
    return true;
}

void space_view_restore(struct coherence_mapping mapping)
{
    uint64_t size = mapping.end - mapping.start;
    /* A thread that writes meanwhile, or reads an absent page, faults and waits for the lock. */
    mapping.protection = PROT_READ;
    coherence_pages_reprotect(mapping);
    for (uint64_t address = mapping.start; address < mapping.end; address += coherence_page_size) {
        const struct coherence_page *entry =
            coherence_table_entry(&coherence_table, address / coherence_page_size);
        /* A page beyond the file's end is lost, as it is on one machine. */
        if (entry->written && entry->right != COHERENCE_NONE &&
            linux_maps_can_read(address + mapping.view_offset))
            memcpy((void *)(address + mapping.view_offset), (const void *)address, coherence_page_size);
    }
    freestanding_check(move(mapping.start + mapping.view_offset, mapping.start, size),
                       "restore a mapping of a file");
    if (mapping.flags & COHERENCE_LOCKED)
        ARCH_SYSCALL(SYS_mlock2, mapping.start, size, MLOCK_ONFAULT);
}

void space_view_remove(struct coherence_mapping mapping)
{
    ARCH_SYSCALL(SYS_munmap, mapping.start + mapping.view_offset, mapping.end - mapping.start);
}
