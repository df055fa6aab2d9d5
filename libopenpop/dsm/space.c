#include "dsm/space.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/pages.h"
#include "net/hub.h"
#include "os/maps.h"
#include "os/raw.h"

#include <fcntl.h>
#include <sys/mman.h>

enum order_verb {
    PAUSE,
    RESUME,
    MAP,
    PROTECT,
    UNMAP,
    DISCARD,
    ORDER_VERBS
};

/* From the origin to every node. All but RESUME are acknowledged. */
struct order {
    uint64_t verb;
    struct dsm_mapping mapping;
};

static struct base_bare_lock changing;
static struct dsm_thread *_Atomic changer;
static bool stopped;
static unsigned unanswered; /* under the hub's lock */
static _Atomic uint32_t answered;
static _Atomic uint32_t generation;
static int pagemap;

static struct dsm_run pages_of(struct dsm_mapping mapping)
{
    return (struct dsm_run){mapping.start / dsm_page_size, mapping.end / dsm_page_size};
}

/* ---- On every node, with the hub's lock ---- */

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

static void record(struct dsm_mapping mapping)
{
    atomic_fetch_add_explicit(&generation, 1, memory_order_relaxed);
    if (!dsm_map_set(&dsm_mappings, mapping))
        base_bare_fatal("the program has more than %lu mappings", dsm_mappings.capacity);
}

/* The origin has made or removed its own mapping, and keeps a constant one as it is. */
static void change(enum order_verb verb, struct dsm_mapping mapping)
{
    uint64_t size = mapping.end - mapping.start;
    bool tracked_here = dsm_tracks(&mapping);
    if (verb == MAP && net_node != 0 && tracked_here)
        base_bare_check(OS_RAW(SYS_mmap, mapping.start, size, mapping.protection,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0),
                        "map the program's memory");
    if (verb == UNMAP && net_node != 0)
        base_bare_check(OS_RAW(SYS_munmap, mapping.start, size), "follow a munmap");
    if (verb == MAP && tracked_here)
        dsm_pages_track(mapping);
    if (verb == PROTECT && tracked_here)
        dsm_pages_reprotect(mapping);
    else if (verb == PROTECT && net_node != 0)
        base_bare_check(OS_RAW(SYS_mprotect, mapping.start, size, mapping.protection), "follow an mprotect");
    if (verb == DISCARD)
        dsm_pages_drop(pages_of(mapping));
    if (verb == UNMAP || verb == DISCARD)
        dsm_protocol_forget(&dsm_node, pages_of(mapping));
    record(mapping);
}

static void obey(const struct order *order)
{
    if (order->verb == PAUSE) {
        dsm_pause(acknowledge);
    } else if (order->verb == RESUME) {
        dsm_resume();
    } else {
        change((enum order_verb)order->verb, order->mapping);
        acknowledge();
    }
}

static bool avoids(struct dsm_mapping mapping, uintptr_t start, uintptr_t end)
{
    return mapping.end <= start || mapping.start >= end;
}

static bool can_be_shared(struct dsm_mapping mapping)
{
    return mapping.start <= mapping.end && (mapping.start | mapping.end) % dsm_page_size == 0 &&
           pages_of(mapping).end <= DSM_PAGE_LIMIT && mapping.kind <= DSM_LOADED &&
           avoids(mapping, BASE_BARE_MEMORY, BASE_BARE_END) &&
           avoids(mapping, base_bare_own_start(), base_bare_own_end());
}

static void on_order(const struct net_message *message)
{
    const struct order *order = message->body;
    net_hub_require(message, message->from == 0 && order->verb < ORDER_VERBS &&
                                 can_be_shared(order->mapping) &&
                                 (order->verb != UNMAP || order->mapping.kind == DSM_ABSENT));
    obey(order);
}

static void on_done(const struct net_message *message)
{
    net_hub_require(message, unanswered > 0);
    count_answer();
}

void dsm_space_open(void)
{
    net_hub_handle(NET_SPACE, sizeof(struct order), on_order);
    net_hub_handle(NET_SPACE_DONE, 0, on_done);
    if (net_node == 0)
        pagemap = base_bare_keep((int)base_bare_check(
            OS_RAW(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY), "read /proc/self/pagemap"));
}

uint32_t dsm_space_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

/* ---- At the origin ---- */

static void command(enum order_verb verb, struct dsm_mapping mapping)
{
    struct order order = {.verb = verb, .mapping = mapping};
    net_hub_lock();
    uint32_t seen = atomic_load_explicit(&answered, memory_order_relaxed);
    unanswered = verb == RESUME ? 0 : net_node_count;
    for (unsigned node = 1; node < net_node_count; node++)
        net_link_send(node, NET_SPACE, &order, sizeof order, NULL, 0);
    obey(&order);
    net_hub_unlock();
    if (verb != RESUME)
        net_hub_await_signal(&answered, seen);
}

void dsm_space_begin(struct dsm_thread *thread)
{
    dsm_let_go(thread);
    base_bare_lock(&changing);
    changer = thread;
}

void dsm_space_stop(void)
{
    if (stopped)
        return;
    stopped = changer->access.privileged = true;
    command(PAUSE, (struct dsm_mapping){0});
}

void dsm_space_end(void)
{
    if (stopped) {
        stopped = changer->access.privileged = false;
        dsm_let_go(changer);
        command(RESUME, (struct dsm_mapping){0});
    }
    changer = NULL;
    base_bare_unlock(&changing);
}

void dsm_space_await_change(struct dsm_thread *thread)
{
    if (changer && changer != thread) {
        dsm_space_begin(thread);
        dsm_space_end();
    }
}

/* Only the changer writes the origin's map, so it may read it without the hub's lock. */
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

/* Returns how many pages of the run have contents of their own. With `adopt`, records them as the origin's.
 */
static uint64_t own_pages(struct dsm_run run, bool adopt)
{
    uint64_t found = 0;
    for (uint64_t first = run.first; first < run.end; first += OS_MAPS_BATCH) {
        bool own[OS_MAPS_BATCH];
        size_t count = BASE_MIN(run.end - first, OS_MAPS_BATCH);
        base_bare_check(os_maps_own_pages(pagemap, first, count, own), "read /proc/self/pagemap");
        net_hub_lock();
        for (size_t i = 0; i < count; i++) {
            found += own[i];
            if (own[i] && adopt)
                dsm_table_entry(&dsm_node.table, first + i)->right = DSM_WRITE;
        }
        net_hub_unlock();
    }
    return found;
}

bool dsm_space_has_own_pages(uint64_t start, uint64_t end)
{
    return own_pages(pages_of((struct dsm_mapping){.start = start, .end = end}), false) > 0;
}

void dsm_space_share(struct dsm_mapping mapping, enum dsm_contents contents)
{
    if (mapping.kind == DSM_TRACKED && contents == DSM_IN_USE) {
        /* First, or another thread could fill a page after we have looked at it. */
        net_hub_lock();
        dsm_pages_track(mapping);
        net_hub_unlock();
        own_pages(pages_of(mapping), true);
    }
    command(MAP, mapping);
}

void dsm_space_expose(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);)
        if (part.kind == DSM_TRACKED)
            dsm_pages_expose(part);
}

void dsm_space_protect(struct dsm_mapping mapping)
{
    command(PROTECT, mapping);
}

static bool must_fetch(uint64_t page, enum dsm_right right, bool untouched)
{
    net_hub_lock();
    struct dsm_page entry = *dsm_table_entry(&dsm_node.table, page);
    net_hub_unlock();
    return entry.right < right && (untouched || entry.owner != 0 || entry.right != DSM_NONE);
}

void dsm_space_gather(uint64_t start, uint64_t end, enum dsm_right right, bool untouched)
{
    dsm_space_stop();
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        if (part.kind != DSM_TRACKED || !(part.protection & (PROT_READ | PROT_WRITE)))
            continue;
        struct dsm_run run = pages_of(part);
        for (uint64_t page = run.first; page < run.end; page++) {
            if (!untouched && (page = dsm_table_skip(&dsm_node.table, page, run.end)) == run.end)
                break;
            if (must_fetch(page, right, untouched))
                dsm_fetch(changer, page, right, (struct dsm_run){page, run.end});
        }
    }
}

void dsm_space_forget(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        dsm_space_stop();
        part.kind = DSM_ABSENT;
        command(UNMAP, part);
    }
}

void dsm_space_discard(uint64_t start, uint64_t end)
{
    for (struct dsm_mapping part; dsm_space_next(&start, end, &part);) {
        if (part.kind == DSM_TRACKED) {
            dsm_space_stop();
            command(DISCARD, part);
        }
    }
}
