#include "dsm/space.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/order.h"
#include "dsm/pages.h"
#include "dsm/view.h"
#include "net/hub.h"
#include "os/raw.h"

static struct base_bare_lock changing;
static struct dsm_thread *_Atomic changer;
static bool stopped;

void dsm_space_open(void)
{
    dsm_order_open();
    dsm_share_open();
}

static void postpone_sharing(bool postponed)
{
    net_hub_lock();
    dsm_share_postpone(postponed);
    net_hub_unlock();
}

void dsm_space_begin(struct dsm_thread *thread)
{
    dsm_let_go(thread);
    base_bare_lock(&changing);
    changer = thread;
    postpone_sharing(true);
}

void dsm_space_end(void)
{
    if (stopped) {
        stopped = changer->access.privileged = false;
        dsm_let_go(changer);
        dsm_order_all(DSM_ORDER_RESUME, (struct dsm_mapping){0});
    }
    postpone_sharing(false);
    changer = NULL;
    base_bare_unlock(&changing);
}

uint32_t dsm_space_settle(struct dsm_thread *thread)
{
    if (changer && changer != thread) {
        dsm_space_begin(thread);
        dsm_space_end();
    }
    net_hub_lock();
    uint32_t generation = dsm_order_generation();
    net_hub_unlock();
    return generation;
}

/* Only the changer writes the origin's map while there is one, so it may read it without the hub's lock. */
bool dsm_space_next(uint64_t *from, uint64_t end, struct dsm_mapping *part)
{
    const struct dsm_mapping *mapping = dsm_map_from(&dsm_mappings, *from);
    if (*from >= end || !mapping || mapping->start >= end)
        return false;
    *part = *mapping;
    part->start = BASE_MAX(mapping->start, *from);
    *from = part->end = BASE_MIN(mapping->end, end);
    return true;
}

void dsm_space_stop(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; !stopped && dsm_space_next(&start, end, &part);) {
        if (part.kind != DSM_LOCAL) {
            stopped = changer->access.privileged = true;
            dsm_order_all(DSM_ORDER_PAUSE, (struct dsm_mapping){0});
        }
    }
}

static void unmap_elsewhere(struct dsm_mapping part)
{
    dsm_order_all(DSM_ORDER_UNMAP, (struct dsm_mapping){.start = part.start, .end = part.end});
}

/* Lock held. */
static void record_as_local(struct dsm_mapping part)
{
    dsm_protocol_forget(&dsm_node, dsm_pages_of(part));
    part.kind = DSM_LOCAL;
    part.view_offset = 0;
    dsm_order_record(part);
}

void dsm_space_set(struct dsm_mapping mapping)
{
    dsm_space_stop(mapping.start, mapping.end);
    struct dsm_mapping part;
    for (uint64_t from = mapping.start; dsm_space_next(&from, mapping.end, &part);) {
        if (part.kind == DSM_LOCAL)
            continue;
        unmap_elsewhere(part);
        net_hub_lock();
        if (part.view_offset)
            dsm_view_remove(part);
        record_as_local(part);
        net_hub_unlock();
    }
    net_hub_lock();
    if (mapping.start < mapping.end)
        dsm_record(&dsm_mappings, mapping);
    net_hub_unlock();
}

void dsm_space_mark(uint64_t start, uint64_t end, uint32_t set, uint32_t cleared)
{
    net_hub_lock();
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        part.flags = (part.flags & ~cleared) | set;
        dsm_record(&dsm_mappings, part);
    }
    net_hub_unlock();
}

void dsm_space_begin_with(struct dsm_mapping mapping)
{
    if (mapping.kind == DSM_LOADED) {
        dsm_order_all(DSM_ORDER_LOADED, mapping);
    } else {
        unmap_elsewhere(mapping);
        dsm_space_set(mapping);
    }
}

static bool must_fetch(uint64_t page)
{
    net_hub_lock();
    struct dsm_page entry = *dsm_table_entry(&dsm_node.table, page);
    net_hub_unlock();
    return entry.right == DSM_NONE && entry.owner != 0;
}

void dsm_space_fetch(uint64_t start, uint64_t end)
{
    dsm_space_stop(start, end);
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        if (part.kind != DSM_TRACKED)
            continue;
        struct dsm_run run = dsm_pages_of(part);
        for (uint64_t page = run.first; (page = dsm_table_skip(&dsm_node.table, page, run.end)) < run.end;
             page++)
            if (must_fetch(page))
                dsm_fetch(changer, page, DSM_READ, (struct dsm_run){page, run.end});
    }
}

void dsm_space_withdraw(uint64_t start, uint64_t end)
{
    dsm_space_fetch(start, end);
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        if (part.kind == DSM_LOCAL)
            continue;
        /* First, since the origin may write once it is local. */
        unmap_elsewhere(part);
        net_hub_lock();
        if (part.view_offset)
            dsm_view_restore(part);
        else if (part.kind == DSM_TRACKED)
            dsm_pages_untrack(part);
        record_as_local(part);
        net_hub_unlock();
    }
}

void dsm_space_expose(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        if (part.view_offset && (part.flags & DSM_UNFORKED))
            OS_RAW(SYS_munmap, part.start, part.end - part.start);
        part.flags &= ~(uint32_t)DSM_LOCKED;
        if (part.kind == DSM_TRACKED && !(part.flags & DSM_UNFORKED))
            (part.view_offset ? dsm_view_restore : dsm_pages_expose)(part);
    }
}

bool dsm_space_is_used_elsewhere(struct dsm_mapping mapping)
{
    net_hub_lock();
    bool exclusive = dsm_protocol_is_exclusive(&dsm_node, dsm_pages_of(mapping));
    net_hub_unlock();
    return !exclusive;
}

void dsm_space_protect(struct dsm_mapping mapping)
{
    dsm_order_all(DSM_ORDER_PROTECT, mapping);
}

void dsm_space_discard(struct dsm_mapping mapping)
{
    net_hub_lock();
    bool done = dsm_protocol_discard(&dsm_node, dsm_pages_of(mapping));
    net_hub_unlock();
    if (!done) {
        dsm_space_stop(mapping.start, mapping.end);
        dsm_order_all(DSM_ORDER_DISCARD, mapping);
    }
}

/* With the hub's lock, or as the changer. Finds the next tracked part of the run. */
static bool next_tracked(struct dsm_run *run, struct dsm_mapping *part)
{
    uint64_t from = BASE_MIN(run->first, DSM_PAGE_LIMIT) * dsm_page_size;
    while (dsm_space_next(&from, BASE_MIN(run->end, DSM_PAGE_LIMIT) * dsm_page_size, part)) {
        run->first = from / dsm_page_size;
        if (part->kind == DSM_TRACKED)
            return true;
    }
    return false;
}

void dsm_space_pin(struct dsm_thread *thread, struct dsm_pin *pin)
{
    struct dsm_mapping part;
    bool tracked = false;
    net_hub_lock();
    dsm_share_pin(pin);
    for (size_t i = 0; i < pin->count && !tracked; i++)
        tracked = next_tracked(&(struct dsm_run){pin->runs[i].first, pin->runs[i].end}, &part);
    net_hub_unlock();
    if (!tracked)
        return;
    dsm_space_begin(thread);
    for (size_t i = 0; i < pin->count; i++)
        for (struct dsm_run run = pin->runs[i]; next_tracked(&run, &part);)
            dsm_space_withdraw(part.start, part.end);
    dsm_space_end();
}

void dsm_space_unpin(const struct dsm_pin *pin)
{
    net_hub_lock();
    dsm_share_unpin(pin);
    net_hub_unlock();
}
