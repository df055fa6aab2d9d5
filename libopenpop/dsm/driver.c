#include "dsm/driver.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/check.h"
#include "dsm/habits.h"
#include "dsm/pages.h"
#include "dsm/share.h"
#include "dsm/wish.h"
#include "net/hub.h"
#include "net/link_stream.h"
#include "os/maps.h"
#include "os/raw.h"

#include <string.h>
#include <sys/mman.h>

/* Both lists double as they fill. */
enum {
    FIRST_CAPACITY = 1024,
    DEFERRED_MAX = 1 << 18
};

size_t dsm_page_size;
struct dsm_protocol dsm_node;
struct dsm_map dsm_mappings;
__typeof__(dsm_on_wait) dsm_on_wait;

static struct span_counters counted;
static uint64_t most_pages;
static void (*when_quiet)(void);
static uint32_t last_move; /* on the protocol's clock */
static uint64_t settling_ns;
static struct dsm_habits *habits; /* NULL if prefetching is off */

static uintptr_t start_of(struct dsm_run run)
{
    return run.first * dsm_page_size;
}

static size_t size_of(struct dsm_run run)
{
    return (run.end - run.first) * dsm_page_size;
}

bool dsm_tracks(const struct dsm_mapping *mapping)
{
    return mapping->kind == DSM_TRACKED || (mapping->kind == DSM_CONSTANT && net_node != 0);
}

static bool allows(int protection, int needs)
{
    return (protection & (PROT_READ | PROT_WRITE)) && (needs == PROT_READ || (protection & needs));
}

static bool find_extent(struct dsm_protocol *node, uint64_t page, struct dsm_extent *extent)
{
    (void)node;
    const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, page * dsm_page_size);
    if (!mapping || !dsm_map_is_paged(mapping) || !allows(mapping->protection, PROT_READ))
        return false;
    *extent = (struct dsm_extent){.run = {mapping->start / dsm_page_size, mapping->end / dsm_page_size},
                                  .constant = mapping->kind == DSM_CONSTANT,
                                  .backed = mapping->view_offset != 0};
    return true;
}

static void send_message(struct dsm_protocol *node, unsigned to, const struct dsm_message *message)
{
    size_t size = message->has_data ? size_of(message->run) : 0;
    /* A constant page may be past the end of its file, which only the kernel's own copy survives. */
    if (size && dsm_table_entry(&node->table, message->run.first)->right == DSM_NONE)
        net_link_flush();
    counted.pages_out += size / dsm_page_size;
    net_link_send(to, NET_PAGE, message, sizeof *message, (const void *)start_of(message->run), size);
}

static void install_pages(struct dsm_protocol *node, struct dsm_run run, const void *data, bool writable)
{
    (void)node;
    counted.pages_in += run.end - run.first;
    dsm_pages_install(run, data, writable);
}

static void clear_pages(struct dsm_protocol *node, struct dsm_run run, bool to_write)
{
    (void)node;
    dsm_pages_clear(run, to_write);
}

static void load_pages(struct dsm_protocol *node, struct dsm_run run)
{
    (void)node;
    uintptr_t view = start_of(run) + dsm_map_at(&dsm_mappings, start_of(run))->view_offset;
    if (!os_maps_can_read(view + size_of(run) - 1))
        net_link_refuse_unreadable();
    dsm_pages_install(run, (const void *)view, false);
}

static void protect_pages(struct dsm_protocol *node, struct dsm_run run, bool writable)
{
    (void)node;
    dsm_pages_protect(run, writable);
}

static void drop_pages(struct dsm_protocol *node, struct dsm_run run)
{
    (void)node;
    dsm_pages_drop(run);
}

static void wake_thread(struct dsm_protocol *node, struct dsm_access *access)
{
    (void)node;
    net_hub_signal(&((struct dsm_thread *)access)->event);
}

static const struct dsm_host host = {.extent = find_extent,
                                     .send = send_message,
                                     .install = install_pages,
                                     .clear = clear_pages,
                                     .load = load_pages,
                                     .protect = protect_pages,
                                     .drop = drop_pages,
                                     .wake = wake_thread};

static void on_alarm(void);

/* After every step of the protocol. */
static void follow_up(uint64_t now)
{
    net_hub_set_alarm(dsm_protocol_deadline(&dsm_node, now), on_alarm);
    if (when_quiet && !dsm_node.outstanding) {
        void (*quiet)(void) = when_quiet;
        when_quiet = NULL;
        quiet();
    }
}

static void on_alarm(void)
{
    uint64_t now = os_raw_now();
    dsm_protocol_retry(&dsm_node, now);
    follow_up(now);
}

/* A request may overtake the order that maps its page. It is then passed on to the origin. */
static bool is_about_shared_memory(const struct dsm_message *message)
{
    bool asks = message->verb == DSM_ASK_READ || message->verb == DSM_ASK_WRITE;
    const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, message->page * dsm_page_size);
    return (asks && net_node != 0) || (mapping && dsm_map_is_paged(mapping));
}

static void *doubled(void *list, size_t *capacity, size_t item_size)
{
    size_t size = *capacity * item_size;
    void *larger = memcpy(base_bare_map(2 * size), list, size);
    base_bare_unmap(list, size);
    *capacity *= 2;
    return larger;
}

void dsm_record(struct dsm_map *map, struct dsm_mapping mapping)
{
    if (!map->mappings)
        *map = (struct dsm_map){base_bare_map(FIRST_CAPACITY * sizeof mapping), .capacity = FIRST_CAPACITY};
    while (!dsm_map_set(map, mapping)) {
        size_t room = map->slack + map->capacity;
        struct dsm_mapping *larger = doubled(map->mappings - map->slack, &room, sizeof mapping);
        *map = (struct dsm_map){larger + map->slack, map->count, room - map->slack, map->slack};
    }
}

static void on_page(const struct net_message *wire)
{
    const struct dsm_message *message = wire->body;
    net_hub_require(wire,
                    dsm_check_message(&dsm_node, wire->from, message, net_node_count, most_pages) &&
                        is_about_shared_memory(message) &&
                        wire->size == sizeof *message + (message->has_data ? size_of(message->run) : 0));
    uint64_t now = os_raw_now();
    if (dsm_node.deferred_count == dsm_node.deferred_capacity && dsm_node.deferred_capacity < DEFERRED_MAX)
        dsm_node.deferred = doubled(dsm_node.deferred, &dsm_node.deferred_capacity, sizeof *message);
    if (!dsm_protocol_receive(&dsm_node, wire->from, message, message + 1, now))
        base_bare_fatal("node %u has more than %d requests for pages waiting", net_node, DEFERRED_MAX);
    follow_up(now);
}

/* With the lock. Wishes are split by mapping, since a hole ends one. */
static void wish_for(struct dsm_run run, enum dsm_right right)
{
    for (const struct dsm_mapping *mapping;
         run.first < run.end && (mapping = dsm_map_from(&dsm_mappings, start_of(run)));) {
        struct dsm_run part = {BASE_MAX(run.first, mapping->start / dsm_page_size),
                               BASE_MIN(run.end, mapping->end / dsm_page_size)};
        if (dsm_map_is_paged(mapping) && allows(mapping->protection, PROT_READ))
            dsm_wish_add(&dsm_node, (struct dsm_wish){.run = part, .right = right, .insists = true});
        run.first = part.end;
    }
}

static void pursue_wishes(void)
{
    if (!dsm_node.wish_count)
        return;
    uint64_t now = os_raw_now();
    net_link_gather();
    dsm_protocol_retry(&dsm_node, now);
    net_link_flush();
    follow_up(now);
}

static void on_release(const struct net_message *message)
{
    const struct dsm_run *run = message->body;
    net_hub_require(message, net_node == 0 && run->first <= run->end && run->end <= DSM_PAGE_LIMIT);
    wish_for(*run, DSM_WRITE);
    pursue_wishes();
}

void dsm_open(const struct net_job *job, size_t page_size)
{
    dsm_page_size = page_size;
    most_pages = (NET_LINK_MAX_MESSAGE - sizeof(struct dsm_message)) / page_size;
    dsm_node.host = &host;
    dsm_node.self = job->node;
    dsm_node.hold_ns = (uint64_t)job->hold_us * 1000;
    dsm_node.read_ahead = (uint32_t)BASE_MIN(BASE_MAX(job->read_ahead, 1), most_pages);
    dsm_node.deferred = base_bare_map(FIRST_CAPACITY * sizeof(struct dsm_message));
    dsm_node.deferred_capacity = FIRST_CAPACITY;
    dsm_node.table.allocate = base_bare_map;

    habits = job->prefetch ? base_bare_map(sizeof *habits) : NULL;

    dsm_pages_open(job->use_mprotect);
    net_hub_handle(NET_PAGE, sizeof(struct dsm_message), on_page);
    net_hub_handle(NET_RELEASE, sizeof(struct dsm_run), on_release);
}

/* Lock held, also on return. */
static void obtain(struct dsm_thread *thread, uint64_t page, enum dsm_right right, unsigned stuck)
{
    uint64_t began = os_raw_now();
    uint32_t seen = atomic_load_explicit(&thread->event, memory_order_relaxed);
    uint32_t lost = dsm_table_entry(&dsm_node.table, page)->lost;
    bool settling = !lost || (int32_t)(lost - last_move) <= 0;
    thread->holding = true;
    bool over = dsm_protocol_fault(&dsm_node, &thread->access, page, right, stuck, began);
    follow_up(began);
    if (over)
        return;
    net_hub_unlock();
    net_hub_await_signal(&thread->event, seen);
    net_hub_lock();
    uint64_t now = os_raw_now();
    if (habits && thread->access.window.first == thread->access.window.end)
        dsm_habits_note(habits, &dsm_node, page, right);
    dsm_protocol_resume(&dsm_node, &thread->access, now);
    follow_up(now);
    if (dsm_on_wait)
        dsm_on_wait(thread, page, right, lost != 0, now - began);
    thread->faults++;
    thread->fault_ns += now - began;
    counted.faults++;
    counted.fault_ns += now - began;
    settling_ns += settling ? now - began : 0;
}

bool dsm_fault(struct dsm_thread *thread, uintptr_t address, int needs, uint64_t digest)
{
    thread->stuck = digest == thread->digest ? thread->stuck + 1 : 0;
    thread->digest = digest;
    net_hub_lock();
    const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, address);
    bool tracked = mapping && dsm_tracks(mapping) && allows(mapping->protection, needs);
    if (tracked)
        obtain(thread, address / dsm_page_size, needs == PROT_WRITE ? DSM_WRITE : DSM_READ, thread->stuck);
    net_hub_unlock();
    return tracked;
}

void dsm_fetch(struct dsm_thread *thread, uint64_t page, enum dsm_right right, struct dsm_run window)
{
    window.end = BASE_MIN(window.end, window.first + most_pages);
    net_hub_lock();
    thread->access.window = window;
    obtain(thread, page, right, 0);
    thread->access.window = (struct dsm_run){0};
    net_hub_unlock();
}

void dsm_let_go(struct dsm_thread *thread)
{
    if (!thread->holding)
        return;
    thread->holding = false;
    net_hub_lock();
    uint64_t now = os_raw_now();
    dsm_protocol_let_go(&dsm_node, &thread->access, now);
    follow_up(now);
    net_hub_unlock();
}

void dsm_offer(unsigned node, uintptr_t address)
{
    if (net_node != 0 || node == 0 || node >= net_node_count || address / dsm_page_size >= DSM_PAGE_LIMIT)
        return;
    dsm_protocol_offer(&dsm_node, node, address / dsm_page_size);
}

void dsm_begin_phase(uint64_t key)
{
    if (!habits)
        return;
    net_hub_lock();
    dsm_habits_begin(habits, &dsm_node, key);
    pursue_wishes();
    net_hub_unlock();
}

static uint64_t page_below(uintptr_t address)
{
    return BASE_MIN(address / dsm_page_size, DSM_PAGE_LIMIT);
}

void dsm_prefetch(uintptr_t first, uintptr_t last, enum dsm_right right)
{
    struct dsm_run run = {page_below(first), BASE_MIN(page_below(last) + 1, DSM_PAGE_LIMIT)};
    dsm_share_ask(run);
    net_hub_lock();
    wish_for(run, right);
    pursue_wishes();
    net_hub_unlock();
}

static bool is_held(const struct dsm_page *entry, bool owned_only)
{
    return entry->right != DSM_NONE && (!owned_only || entry->owner == net_node);
}

static void release(uint64_t page, uint64_t end, bool owned_only)
{
    if (net_node == 0)
        return;
    struct dsm_table *table = &dsm_node.table;
    net_hub_lock();
    net_link_gather();
    for (; (page = dsm_table_skip(table, page, end)) < end; page++) {
        struct dsm_run run = {page, page};
        while (run.end < end && is_held(dsm_table_entry(table, run.end), owned_only))
            run.end++;
        if (run.first < run.end)
            net_link_send(0, NET_RELEASE, &run, sizeof run, NULL, 0);
        page = run.end;
    }
    net_link_flush();
    net_hub_unlock();
}

void dsm_release(uintptr_t first, uintptr_t last)
{
    /* A page at either end may hold other data. */
    release(page_below(first) + (first % dsm_page_size != 0),
            page_below(last == UINTPTR_MAX ? last : last + 1), false);
}

void dsm_give_back(void)
{
    /* A mapping at a time: the table's empty parts take memory once they are read. */
    for (uint64_t address = 0;;) {
        net_hub_lock();
        const struct dsm_mapping *next = dsm_map_from(&dsm_mappings, address);
        struct dsm_mapping mapping = next ? *next : (struct dsm_mapping){0};
        net_hub_unlock();
        if (!next)
            return;
        if (mapping.kind == DSM_TRACKED && allows(mapping.protection, PROT_WRITE))
            release(mapping.start / dsm_page_size, mapping.end / dsm_page_size, true);
        address = mapping.end;
    }
}

void dsm_count(struct span_counters *counters)
{
    counters->faults = counted.faults;
    counters->fault_ns = counted.fault_ns;
    counters->pages_in = counted.pages_in;
    counters->prefetched = dsm_node.wished_pages;
    counters->pages_out = counted.pages_out;
}

void dsm_read_activity(struct span_activity *activity)
{
    activity->faults = counted.faults;
    activity->fault_ns = counted.fault_ns;
    activity->settling_ns = settling_ns;
}

void dsm_note_move(void)
{
    last_move = dsm_node.clock;
}

static void set_paused(bool paused)
{
    uint64_t now = os_raw_now();
    dsm_protocol_pause(&dsm_node, paused, now);
    follow_up(now);
}

void dsm_pause(void (*quiet)(void))
{
    when_quiet = quiet;
    set_paused(true);
}

void dsm_resume(void)
{
    set_paused(false);
}
