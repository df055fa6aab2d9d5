#include "dsm/order.h"

#include "base/bare.h"
#include "dsm/pages.h"
#include "dsm/share.h"
#include "net/hub.h"
#include "os/raw.h"

#include <sys/mman.h>

struct order {
    uint64_t verb;
    struct dsm_mapping mapping;
};

static unsigned unanswered;
static _Atomic uint32_t answered;
static uint32_t generation;

static void count_answer(void)
{
    if (--unanswered == 0)
        net_hub_signal(&answered);
}

static void acknowledge(void)
{
    if (net_node == 0)
        count_answer();
    else
        net_link_send(0, NET_SPACE_DONE, NULL, 0, NULL, 0);
}

void dsm_order_record(struct dsm_mapping mapping)
{
    generation++;
    dsm_record(&dsm_mappings, mapping);
}

uint32_t dsm_order_generation(void)
{
    return generation;
}

static void unmap(struct dsm_mapping mapping)
{
    base_bare_check(OS_RAW(SYS_munmap, mapping.start, mapping.end - mapping.start), "follow a munmap");
    dsm_protocol_forget(&dsm_node, dsm_pages_of(mapping));
    dsm_order_record((struct dsm_mapping){.start = mapping.start, .end = mapping.end});
}

static void obey(enum dsm_order_verb verb, struct dsm_mapping mapping)
{
    switch (verb) {
    case DSM_ORDER_PAUSE:
        dsm_pause(acknowledge);
        return;
    case DSM_ORDER_RESUME:
        dsm_resume();
        return;
    case DSM_ORDER_MAP:
        dsm_pages_map(mapping);
        dsm_order_record(mapping);
        return;
    case DSM_ORDER_PROTECT:
        dsm_pages_reprotect(mapping);
        dsm_order_record(mapping);
        break;
    case DSM_ORDER_LOADED:
        dsm_order_record(mapping);
        break;
    case DSM_ORDER_DISCARD:
        dsm_pages_drop(dsm_pages_of(mapping));
        dsm_protocol_forget(&dsm_node, dsm_pages_of(mapping));
        break;
    default:
        if (net_node != 0)
            unmap(mapping);
    }
    acknowledge();
}

static bool avoids(struct dsm_mapping mapping, uintptr_t start, uintptr_t end)
{
    return mapping.end <= start || mapping.start >= end;
}

static bool is_sound(struct dsm_mapping mapping)
{
    return mapping.start <= mapping.end && (mapping.start | mapping.end) % dsm_page_size == 0 &&
           dsm_pages_of(mapping).end <= DSM_PAGE_LIMIT;
}

static bool can_be_shared(struct dsm_mapping mapping)
{
    return mapping.kind <= DSM_LOADED && avoids(mapping, BASE_BARE_MEMORY, BASE_BARE_END) &&
           avoids(mapping, base_bare_own_start(), base_bare_own_end());
}

static void on_order(const struct net_message *message)
{
    const struct order *order = message->body;
    net_hub_require(message, order->verb < DSM_ORDER_VERBS && is_sound(order->mapping) &&
                                 (order->verb == DSM_ORDER_ASK ? net_node : message->from) == 0);
    if (order->verb == DSM_ORDER_ASK) {
        dsm_share_take_question(message->from, dsm_pages_of(order->mapping));
    } else if (order->verb == DSM_ORDER_ANSWER) {
        net_hub_require(message, order->mapping.flags <= DSM_SHARE_NEVER);
        dsm_share_take_answer((enum dsm_share_answer)order->mapping.flags);
    } else {
        net_hub_require(message, can_be_shared(order->mapping));
        obey((enum dsm_order_verb)order->verb, order->mapping);
    }
}

static void on_done(const struct net_message *message)
{
    net_hub_require(message, unanswered > 0);
    count_answer();
}

void dsm_order_open(void)
{
    net_hub_handle(NET_SPACE, sizeof(struct order), on_order);
    net_hub_handle(NET_SPACE_DONE, 0, on_done);
}

void dsm_order_send(unsigned node, enum dsm_order_verb verb, struct dsm_mapping mapping)
{
    net_link_send(node, NET_SPACE, &(struct order){verb, mapping}, sizeof(struct order), NULL, 0);
}

void dsm_order_all(enum dsm_order_verb verb, struct dsm_mapping mapping)
{
    net_hub_lock();
    uint32_t seen = atomic_load_explicit(&answered, memory_order_relaxed);
    unanswered = verb == DSM_ORDER_RESUME ? 0 : net_node_count;
    for (unsigned node = 1; node < net_node_count; node++)
        dsm_order_send(node, verb, mapping);
    obey(verb, mapping);
    net_hub_unlock();
    if (verb != DSM_ORDER_RESUME)
        net_hub_await_signal(&answered, seen);
}
