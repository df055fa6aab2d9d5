#include "dsm/view.h"

#include "base/bare.h"
#include "dsm/driver.h"
#include "dsm/pages.h"
#include "os/maps.h"
#include "os/raw.h"

#include <string.h>
#include <sys/mman.h>

/* Views lie above the anchors, where they take no address that the program may count on. */
#define VIEWS (BASE_BARE_ANCHORS + (BASE_BARE_END - BASE_BARE_ANCHORS) / 2)

static uint64_t next_view = VIEWS;

/* Returns 0 if there is no room. */
static uint64_t reserve(uint64_t size)
{
    long view;
    do {
        if (next_view + size > BASE_BARE_END)
            next_view = VIEWS;
        view = OS_RAW(SYS_mmap, next_view, size, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
        /* The gap keeps two views from counting as one mapping. */
        next_view += size + dsm_page_size;
    } while (view == -EEXIST);
    return os_raw_failed(view) ? 0 : (uint64_t)view;
}

static long move(uint64_t from, uint64_t to, uint64_t size)
{
    return OS_RAW(SYS_mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

bool dsm_view_make(struct dsm_mapping *mapping)
{
    uint64_t size = mapping->end - mapping->start, view = reserve(size);
    if (!view)
        return false;
    if (os_raw_failed(move(mapping->start, view, size))) {
        OS_RAW(SYS_munmap, view, size);
        return false;
    }
    if (mapping->flags & DSM_LOCKED)
        OS_RAW(SYS_munlock, view, size);
    mapping->view_offset = view - mapping->start;
    return true;
}

void dsm_view_restore(struct dsm_mapping mapping)
{
    uint64_t size = mapping.end - mapping.start;
    /* A thread that writes meanwhile, or reads an absent page, faults and waits for the lock. */
    mapping.protection = PROT_READ;
    dsm_pages_reprotect(mapping);
    for (uint64_t address = mapping.start; address < mapping.end; address += dsm_page_size) {
        const struct dsm_page *entry = dsm_table_entry(&dsm_node.table, address / dsm_page_size);
        /* A page beyond the file's end is lost, as it is on one machine. */
        if (entry->written && entry->right != DSM_NONE && os_maps_can_read(address + mapping.view_offset))
            memcpy((void *)(address + mapping.view_offset), (const void *)address, dsm_page_size);
    }
    base_bare_check(move(mapping.start + mapping.view_offset, mapping.start, size),
                    "restore a mapping of a file");
    if (mapping.flags & DSM_LOCKED)
        OS_RAW(SYS_mlock2, mapping.start, size, MLOCK_ONFAULT);
}

void dsm_view_remove(struct dsm_mapping mapping)
{
    OS_RAW(SYS_munmap, mapping.start + mapping.view_offset, mapping.end - mapping.start);
}
