#include "node/space/space.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/space/mirror.h"
#include "node/space/view.h"
#include "node/transport/progress.h"

static struct freestanding_lock changing;
static struct coherence_thread *_Atomic changer; /* the thread inside space_begin */
static bool stopped;                             /* it has paused the protocol */

void space_open(void)
{
    space_mirror_open();
    space_share_open();
}

static void postpone_sharing(bool postponed)
{
    transport_progress_lock();
    space_share_postpone(postponed);
    transport_progress_unlock();
}

void space_begin(struct coherence_thread *thread)
{
    coherence_release_holds(thread);
    freestanding_lock(&changing);
    changer = thread;
    postpone_sharing(true);
}

void space_end(void)
{
    if (stopped) {
        stopped = changer->access.privileged = false;
        coherence_release_holds(changer);
        space_mirror_resume();
    }
    postpone_sharing(false);
    changer = NULL;
    freestanding_unlock(&changing);
}

uint32_t space_settle(struct coherence_thread *thread)
{
    if (changer && changer != thread) {
        space_begin(thread);
        space_end();
    }
    transport_progress_lock();
    uint32_t generation = space_mirror_generation();
    transport_progress_unlock();
    return generation;
}

/* While a thread is inside space_begin, no other writes the origin's map, so it may read it without a lock.
 */
bool space_next(uint64_t *from, uint64_t end, struct coherence_mapping *part)
{
    const struct coherence_mapping *mapping = coherence_map_from(&coherence_mappings, *from);
    if (*from >= end || !mapping || mapping->start >= end)
        return false;
    *part = *mapping;
    part->start = BASE_MAX(mapping->start, *from);
    *from = part->end = BASE_MIN(mapping->end, end);
    return true;
}

void space_stop(uint64_t start, uint64_t end)
{
    stopped = changer->access.privileged = space_mirror_pause(start, end);
}

static void unmap_elsewhere(uint64_t start, uint64_t end)
{
    space_mirror_apply(SPACE_CHANGE_UNMAP, (struct coherence_mapping){.start = start, .end = end});
}

/* Lock held. */
static void record_as_local(struct coherence_mapping part)
{
    coherence_protocol_forget(coherence_whole_node(), coherence_pages_of(part));
    part.kind = COHERENCE_LOCAL;
    part.view_offset = 0;
    space_mirror_record(part);
}

void space_set(struct coherence_mapping mapping)
{
    space_stop(mapping.start, mapping.end);
    unmap_elsewhere(mapping.start, mapping.end);
    struct coherence_mapping part;
    for (uint64_t from = mapping.start; space_next(&from, mapping.end, &part);) {
        if (part.kind == COHERENCE_LOCAL)
            continue;
        transport_progress_lock();
        transport_progress_include_all();
        if (part.view_offset)
            space_view_remove(part);
        record_as_local(part);
        transport_progress_unlock();
    }
    transport_progress_lock();
    if (mapping.start < mapping.end)
        coherence_record(&coherence_mappings, mapping);
    transport_progress_unlock();
}

void space_mark(uint64_t start, uint64_t end, uint32_t set, uint32_t cleared)
{
    transport_progress_lock();
    for (struct coherence_mapping part; space_next(&start, end, &part);) {
        part.flags = (part.flags & ~cleared) | set;
        coherence_record(&coherence_mappings, part);
    }
    transport_progress_unlock();
}

static bool must_fetch(uint64_t page)
{
    coherence_shard_lock(coherence_shard_of(page));
    struct coherence_page entry = *coherence_table_entry(&coherence_table, page);
    coherence_shard_unlock(coherence_shard_of(page));
    return entry.right == COHERENCE_NONE && entry.owner != 0;
}

void space_fetch(uint64_t start, uint64_t end)
{
    space_stop(start, end);
    for (struct coherence_mapping part; space_next(&start, end, &part);) {
        if (part.kind != COHERENCE_TRACKED)
            continue;
        struct coherence_run run = coherence_pages_of(part);
        for (uint64_t page = run.first;
             (page = coherence_table_skip(&coherence_table, page, run.end)) < run.end; page++)
            if (must_fetch(page))
                coherence_fetch(changer, page, COHERENCE_READ, (struct coherence_run){page, run.end});
    }
}

void space_withdraw(uint64_t start, uint64_t end)
{
    space_fetch(start, end);
    /* The copies go first, since the origin may write as soon as the memory is local. */
    unmap_elsewhere(start, end);
    for (struct coherence_mapping part; space_next(&start, end, &part);) {
        if (part.kind == COHERENCE_LOCAL)
            continue;
        transport_progress_lock();
        transport_progress_include_all();
        if (part.view_offset)
            space_view_restore(part);
        else if (part.kind == COHERENCE_TRACKED)
            coherence_pages_untrack(part);
        record_as_local(part);
        transport_progress_unlock();
    }
}

void space_expose(uint64_t start, uint64_t end)
{
    for (struct coherence_mapping part; space_next(&start, end, &part);) {
        if (part.view_offset && (part.flags & COHERENCE_UNFORKED))
            ARCH_SYSCALL(SYS_munmap, part.start, part.end - part.start);
        part.flags &= ~(uint32_t)COHERENCE_LOCKED;
        if (part.kind == COHERENCE_TRACKED && !(part.flags & COHERENCE_UNFORKED))
            (part.view_offset ? space_view_restore : coherence_pages_expose)(part);
    }
}

bool space_protect(struct coherence_mapping mapping)
{
    transport_progress_lock();
    bool exclusive = coherence_protocol_is_exclusive(coherence_whole_node(), coherence_pages_of(mapping));
    transport_progress_unlock();
    if (!exclusive)
        space_mirror_apply(SPACE_CHANGE_PROTECT, mapping);
    return !exclusive;
}

void space_discard(struct coherence_mapping mapping)
{
    transport_progress_lock();
    bool done = coherence_protocol_discard(coherence_whole_node(), coherence_pages_of(mapping));
    transport_progress_unlock();
    if (!done) {
        space_stop(mapping.start, mapping.end);
        space_mirror_apply(SPACE_CHANGE_DISCARD, mapping);
    }
}

/* With the progress lock, or inside space_begin. Finds the next tracked part of the run. */
static bool next_tracked(struct coherence_run *run, struct coherence_mapping *part)
{
    uint64_t from = BASE_MIN(run->first, COHERENCE_PAGE_LIMIT) * coherence_page_size;
    while (space_next(&from, BASE_MIN(run->end, COHERENCE_PAGE_LIMIT) * coherence_page_size, part)) {
        run->first = from / coherence_page_size;
        if (part->kind == COHERENCE_TRACKED)
            return true;
    }
    return false;
}

void space_pin(struct coherence_thread *thread, struct space_pinned_range *pin)
{
    struct coherence_mapping part;
    bool tracked = false;
    transport_progress_lock();
    space_share_pin(pin);
    for (size_t i = 0; i < pin->count && !tracked; i++)
        tracked = next_tracked(&(struct coherence_run){pin->runs[i].first, pin->runs[i].end}, &part);
    transport_progress_unlock();
    if (!tracked)
        return;
    space_begin(thread);
    for (size_t i = 0; i < pin->count; i++)
        for (struct coherence_run run = pin->runs[i]; next_tracked(&run, &part);)
            space_withdraw(part.start, part.end);
    space_end();
}

void space_unpin(const struct space_pinned_range *pin)
{
    transport_progress_lock();
    space_share_unpin(pin);
    transport_progress_unlock();
}
