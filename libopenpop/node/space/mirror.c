#include "node/space/mirror.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/space/sharers.h"
#include "node/transport/progress.h"

#include <sys/mman.h>

/* A message holds one or more, and the last says whether it is acknowledged. */
struct change {
    uint64_t change;
    struct coherence_mapping mapping;
};

static unsigned unacknowledged;
static _Atomic uint32_t acknowledged;
static uint32_t generation;

/* At the origin. The thread inside space_begin may read both without the lock, since no other changes them.
 */
static struct space_sharers sharers = {.grow = freestanding_grow};
static struct job_nodes paused;

static struct space_shared_range *next_range(const struct space_shared_range *range, uint64_t start,
                                             uint64_t end)
{
    return space_sharers_find(&sharers, range ? range->end : start, end);
}

static void count_acknowledgement(void)
{
    if (--unacknowledged == 0)
        transport_progress_signal(&acknowledged);
}

static void acknowledge(void)
{
    if (transport_node == 0)
        count_acknowledgement();
    else
        transport_link_send(0, TRANSPORT_SPACE_DONE, NULL, 0, NULL, 0);
}

void space_mirror_record(struct coherence_mapping mapping)
{
    generation++;
    coherence_record(&coherence_mappings, mapping);
}

uint32_t space_mirror_generation(void)
{
    return generation;
}

static void unmap(struct coherence_mapping mapping)
{
    freestanding_check(ARCH_SYSCALL(SYS_munmap, mapping.start, mapping.end - mapping.start),
                       "follow a munmap");
    coherence_protocol_forget(coherence_whole_node(), coherence_pages_of(mapping));
    space_mirror_record((struct coherence_mapping){.start = mapping.start, .end = mapping.end});
}

static void apply(enum space_change change, struct coherence_mapping mapping)
{
    transport_progress_include_all();
    switch (change) {
    case SPACE_CHANGE_PAUSE:
        coherence_pause(acknowledge);
        break;
    case SPACE_CHANGE_RESUME:
        coherence_resume();
        break;
    case SPACE_CHANGE_MAP:
        coherence_pages_map(mapping);
        space_mirror_record(mapping);
        break;
    case SPACE_CHANGE_PROTECT:
        coherence_pages_reprotect(mapping);
        space_mirror_record(mapping);
        break;
    case SPACE_CHANGE_LOADED:
        space_mirror_record(mapping);
        break;
    case SPACE_CHANGE_DISCARD:
        coherence_pages_drop(coherence_pages_of(mapping));
        coherence_protocol_forget(coherence_whole_node(), coherence_pages_of(mapping));
        break;
    default:
        if (transport_node != 0)
            unmap(mapping);
        else
            space_sharers_remove(&sharers, mapping.start, mapping.end);
    }
}

static bool avoids(struct coherence_mapping mapping, uintptr_t start, uintptr_t end)
{
    return mapping.end <= start || mapping.start >= end;
}

static bool is_valid(struct coherence_mapping mapping)
{
    return mapping.start <= mapping.end && (mapping.start | mapping.end) % coherence_page_size == 0 &&
           coherence_pages_of(mapping).end <= COHERENCE_PAGE_LIMIT && mapping.kind <= COHERENCE_LOADED &&
           avoids(mapping, FREESTANDING_MEMORY, FREESTANDING_END) &&
           avoids(mapping, freestanding_own_start(), freestanding_own_end());
}

static void on_change(const struct transport_message *message)
{
    const struct change *changes = message->body;
    size_t count = message->size / sizeof *changes;
    transport_progress_require(message, message->from == 0);
    for (const struct change *each = changes; each < changes + count; each++) {
        transport_progress_require(message, each->change < SPACE_CHANGES && is_valid(each->mapping));
        apply((enum space_change)each->change, each->mapping);
    }
    /* A pause is acknowledged once it has taken effect. */
    if (changes[count - 1].change != SPACE_CHANGE_PAUSE && changes[count - 1].change < SPACE_CHANGE_RESUME)
        acknowledge();
}

static void on_done(const struct transport_message *message)
{
    transport_progress_require(message, unacknowledged > 0);
    count_acknowledgement();
}

void space_mirror_open(void)
{
    transport_progress_handle(TRANSPORT_SPACE, sizeof(struct change), on_change);
    transport_progress_handle(TRANSPORT_SPACE_DONE, 0, on_done);
}

/* ---- The origin ---- */

static void send(unsigned node, enum space_change change, struct coherence_mapping mapping)
{
    unacknowledged += change < SPACE_CHANGE_RESUME;
    transport_link_send(node, TRANSPORT_SPACE, &(struct change){change, mapping}, sizeof(struct change), NULL,
                        0);
}

/* The origin counts as one of those that acknowledge, so that the count does not reach 0 too soon. */
static uint32_t begin_round(void)
{
    transport_progress_lock();
    unacknowledged = 1;
    return atomic_load_explicit(&acknowledged, memory_order_relaxed);
}

static void end_round(uint32_t seen)
{
    transport_progress_unlock();
    transport_progress_await_signal(&acknowledged, seen);
}

static struct coherence_mapping part_of(struct coherence_mapping mapping,
                                        const struct space_shared_range *range)
{
    mapping.start = BASE_MAX(mapping.start, range->start);
    mapping.end = BASE_MIN(mapping.end, range->end);
    return mapping;
}

bool space_mirror_pause(uint64_t start, uint64_t end)
{
    struct job_nodes wanted = paused;
    for (struct space_shared_range *range = NULL; (range = next_range(range, start, end));) {
        if (coherence_map_is_paged(coherence_map_at(&coherence_mappings, range->start))) {
            job_nodes_join(&wanted, &range->nodes);
            job_nodes_add(&wanted, 0);
        }
    }
    if (!job_nodes_equal(&wanted, &paused)) {
        uint32_t seen = begin_round();
        JOB_NODES_FOR_EACH (node, &wanted)
            if (node != 0 && !job_nodes_has(&paused, node))
                send(node, SPACE_CHANGE_PAUSE, (struct coherence_mapping){0});
        coherence_pause(acknowledge);
        paused = wanted;
        end_round(seen);
    }
    return job_nodes_has(&paused, 0);
}

void space_mirror_resume(void)
{
    transport_progress_lock();
    job_nodes_remove(&paused, 0);
    JOB_NODES_FOR_EACH (node, &paused)
        send(node, SPACE_CHANGE_RESUME, (struct coherence_mapping){0});
    paused = (struct job_nodes){0};
    coherence_resume();
    transport_progress_unlock();
}

void space_mirror_apply(enum space_change change, struct coherence_mapping mapping)
{
    if (!space_sharers_find(&sharers, mapping.start, mapping.end))
        return;
    uint32_t seen = begin_round();
    transport_link_gather();
    for (struct space_shared_range *range = NULL; (range = next_range(range, mapping.start, mapping.end));)
        JOB_NODES_FOR_EACH (node, &range->nodes)
            send(node, change, part_of(mapping, range));
    transport_link_flush();
    apply(change, mapping);
    acknowledge();
    end_round(seen);
}

void space_mirror_start(const struct coherence_mapping *mappings, size_t count)
{
    struct change *changes = freestanding_map(count * sizeof *changes);
    struct job_nodes others = job_nodes_all(transport_node_count);
    job_nodes_remove(&others, 0);
    uint32_t seen = begin_round();
    for (size_t i = 0; i < count; i++) {
        bool loaded = mappings[i].kind == COHERENCE_LOADED;
        changes[i] = (struct change){loaded ? SPACE_CHANGE_LOADED : SPACE_CHANGE_UNMAP, mappings[i]};
        changes[i].mapping.kind = loaded ? COHERENCE_LOADED : COHERENCE_ABSENT;
        space_mirror_record(mappings[i]);
        if (loaded)
            space_sharers_add(&sharers,
                              &(struct space_shared_range){mappings[i].start, mappings[i].end, others});
    }
    unacknowledged += transport_node_count - 1;
    JOB_NODES_FOR_EACH (node, &others)
        transport_link_send(node, TRANSPORT_SPACE, changes, count * sizeof *changes, NULL, 0);
    acknowledge();
    end_round(seen);
    freestanding_unmap(changes, count * sizeof *changes);
}

void space_mirror_share(struct coherence_mapping mapping)
{
    space_mirror_record(mapping);
    space_sharers_add(&sharers, &(struct space_shared_range){.start = mapping.start, .end = mapping.end});
}

void space_mirror_add_sharer(unsigned node, uint64_t start, uint64_t end)
{
    for (struct space_shared_range *range = NULL; (range = next_range(range, start, end));) {
        /* Mapping it again would lose the node's pages. */
        if (job_nodes_has(&range->nodes, node))
            continue;
        job_nodes_add(&range->nodes, node);
        for (const struct coherence_mapping *mapping = coherence_map_from(&coherence_mappings, range->start);
             mapping && mapping->start < range->end;
             mapping = coherence_map_from(&coherence_mappings, mapping->end))
            send(node, SPACE_CHANGE_MAP, part_of(*mapping, range));
    }
}
