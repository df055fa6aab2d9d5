#include "node/space/order.h"

#include "common/arch/raw.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/space/share.h"
#include "node/transport/progress.h"

#include <sys/mman.h>

struct order {
    uint64_t verb;
    struct coherence_mapping mapping;
};

static unsigned unanswered;
static _Atomic uint32_t answered;
static uint32_t generation;

static void count_answer(void)
{
    if (--unanswered == 0)
        transport_progress_signal(&answered);
}

static void acknowledge(void)
{
    if (transport_node == 0)
        count_answer();
    else
        transport_link_send(0, TRANSPORT_SPACE_DONE, NULL, 0, NULL, 0);
}

void space_order_record(struct coherence_mapping mapping)
{
    generation++;
    coherence_record(&coherence_mappings, mapping);
}

uint32_t space_order_generation(void)
{
    return generation;
}

static void unmap(struct coherence_mapping mapping)
{
    freestanding_check(ARCH_RAW(SYS_munmap, mapping.start, mapping.end - mapping.start), "follow a munmap");
    coherence_protocol_forget(&coherence_node, coherence_pages_of(mapping));
    space_order_record((struct coherence_mapping){.start = mapping.start, .end = mapping.end});
}

static void obey(enum space_order_verb verb, struct coherence_mapping mapping)
{
    switch (verb) {
    case SPACE_ORDER_PAUSE:
        coherence_pause(acknowledge);
        return;
    case SPACE_ORDER_RESUME:
        coherence_resume();
        return;
    case SPACE_ORDER_MAP:
        coherence_pages_map(mapping);
        space_order_record(mapping);
        return;
    case SPACE_ORDER_PROTECT:
        coherence_pages_reprotect(mapping);
        space_order_record(mapping);
        break;
    case SPACE_ORDER_LOADED:
        space_order_record(mapping);
        break;
    case SPACE_ORDER_DISCARD:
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

static bool is_sound(struct coherence_mapping mapping)
{
    return mapping.start <= mapping.end && (mapping.start | mapping.end) % coherence_page_size == 0 &&
           coherence_pages_of(mapping).end <= COHERENCE_PAGE_LIMIT;
}

static bool can_be_shared(struct coherence_mapping mapping)
{
    return mapping.kind <= COHERENCE_LOADED && avoids(mapping, FREESTANDING_MEMORY, FREESTANDING_END) &&
           avoids(mapping, freestanding_own_start(), freestanding_own_end());
}

static void on_order(const struct transport_message *message)
{
    const struct order *order = message->body;
    transport_progress_require(message,
                               order->verb < SPACE_ORDER_VERBS && is_sound(order->mapping) &&
                                   (order->verb == SPACE_ORDER_ASK ? transport_node : message->from) == 0);
    if (order->verb == SPACE_ORDER_ASK) {
        space_share_take_question(message->from, coherence_pages_of(order->mapping));
    } else if (order->verb == SPACE_ORDER_ANSWER) {
        transport_progress_require(message, order->mapping.flags <= SPACE_SHARE_NEVER);
        space_share_take_answer((enum space_share_answer)order->mapping.flags);
    } else {
        transport_progress_require(message, can_be_shared(order->mapping));
        obey((enum space_order_verb)order->verb, order->mapping);
    }
}

static void on_done(const struct transport_message *message)
{
    transport_progress_require(message, unanswered > 0);
    count_answer();
}

void space_order_open(void)
{
    transport_progress_handle(TRANSPORT_SPACE, sizeof(struct order), on_order);
    transport_progress_handle(TRANSPORT_SPACE_DONE, 0, on_done);
}

void space_order_send(unsigned node, enum space_order_verb verb, struct coherence_mapping mapping)
{
    transport_link_send(node, TRANSPORT_SPACE, &(struct order){verb, mapping}, sizeof(struct order), NULL, 0);
}

void space_order_all(enum space_order_verb verb, struct coherence_mapping mapping)
{
    transport_progress_lock();
    uint32_t seen = atomic_load_explicit(&answered, memory_order_relaxed);
    unanswered = verb == SPACE_ORDER_RESUME ? 0 : transport_node_count;
    for (unsigned node = 1; node < transport_node_count; node++)
        space_order_send(node, verb, mapping);
    obey(verb, mapping);
    transport_progress_unlock();
    if (verb != SPACE_ORDER_RESUME)
        transport_progress_await_signal(&answered, seen);
}
