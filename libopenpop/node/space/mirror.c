#include "node/space/mirror.h"

#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/transport/progress.h"

#include <sys/mman.h>

struct change_message {
    uint64_t change;
    struct coherence_mapping mapping;
};

static unsigned unacknowledged;
static _Atomic uint32_t acknowledged;
static uint32_t generation;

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
    coherence_protocol_forget(&coherence_node, coherence_pages_of(mapping));
    space_mirror_record((struct coherence_mapping){.start = mapping.start, .end = mapping.end});
}

static void apply(enum space_change change, struct coherence_mapping mapping)
{
    switch (change) {
    case SPACE_CHANGE_PAUSE:
        coherence_pause(acknowledge);
        return;
    case SPACE_CHANGE_RESUME:
        coherence_resume();
        return;
    case SPACE_CHANGE_MAP:
        coherence_pages_map(mapping);
        space_mirror_record(mapping);
        return;
    case SPACE_CHANGE_PROTECT:
        coherence_pages_reprotect(mapping);
        space_mirror_record(mapping);
        break;
    case SPACE_CHANGE_LOADED:
        space_mirror_record(mapping);
        break;
    case SPACE_CHANGE_DISCARD:
        coherence_pages_drop(coherence_pages_of(mapping));
        coherence_protocol_forget(&coherence_node, coherence_pages_of(mapping));
        break;
    default:
        if (transport_node != 0)
            unmap(mapping);
    }
    acknowledge();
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
    const struct change_message *body = message->body;
    transport_progress_require(message,
                               message->from == 0 && body->change < SPACE_CHANGES && is_valid(body->mapping));
    apply((enum space_change)body->change, body->mapping);
}

static void on_done(const struct transport_message *message)
{
    transport_progress_require(message, unacknowledged > 0);
    count_acknowledgement();
}

void space_mirror_open(void)
{
    transport_progress_handle(TRANSPORT_SPACE, sizeof(struct change_message), on_change);
    transport_progress_handle(TRANSPORT_SPACE_DONE, 0, on_done);
}

void space_mirror_send(enum space_change change, struct coherence_mapping mapping)
{
    struct change_message message = {change, mapping};
    for (unsigned node = 1; node < transport_node_count; node++)
        transport_link_send(node, TRANSPORT_SPACE, &message, sizeof message, NULL, 0);
}

void space_mirror_apply(enum space_change change, struct coherence_mapping mapping)
{
    transport_progress_lock();
    uint32_t seen = atomic_load_explicit(&acknowledged, memory_order_relaxed);
    unacknowledged = change == SPACE_CHANGE_RESUME ? 0 : transport_node_count;
    space_mirror_send(change, mapping);
    apply(change, mapping);
    transport_progress_unlock();
    if (change != SPACE_CHANGE_RESUME)
        transport_progress_await_signal(&acknowledged, seen);
}
