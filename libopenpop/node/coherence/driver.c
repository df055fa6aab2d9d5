#include "node/coherence/driver.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/arrivals.h"
#include "node/coherence/check.h"
#include "node/coherence/history.h"
#include "node/coherence/pages.h"
#include "node/linux/maps.h"
#include "node/transport/progress.h"

#include <sys/mman.h>

/* The list of deferred requests doubles as it fills. */
enum {
    FIRST_CAPACITY = 1024,
    DEFERRED_MAX = 1 << 18
};

__typeof__(coherence_on_wait) coherence_on_wait;

static struct job_counters counted;
static uint64_t most_pages;
static void (*when_quiet)(void);
static uint64_t new_pages;
static struct coherence_history *history; /* NULL if prefetching is off */

static uintptr_t start_of(struct coherence_run run)
{
    return run.first * coherence_page_size;
}

static size_t size_of(struct coherence_run run)
{
    return (run.end - run.first) * coherence_page_size;
}

static bool allows(int protection, int needs)
{
    return (protection & (PROT_READ | PROT_WRITE)) && (needs == PROT_READ || (protection & needs));
}

static bool find_extent(struct coherence_protocol *node, uint64_t page, struct coherence_extent *extent)
{
    (void)node;
    const struct coherence_mapping *mapping = coherence_mapping_of(page);
    if (!mapping || !coherence_map_is_paged(mapping) || !allows(mapping->protection, PROT_READ))
        return false;
    *extent = (struct coherence_extent){.run = coherence_pages_of(*mapping),
                                        .constant = mapping->kind == COHERENCE_CONSTANT,
                                        .backed = mapping->view_offset != 0};
    return true;
}

static void send_message(struct coherence_protocol *node, unsigned to,
                         const struct coherence_message *message)
{
    size_t size = message->has_data ? size_of(message->run) : 0;
    /* A constant page may lie past the end of its file. Gathering would copy it and fault, whereas a direct
     * write fails cleanly. */
    if (size && coherence_table_entry(&node->table, message->run.first)->right == COHERENCE_NONE)
        transport_link_flush();
    counted.pages_out += size / coherence_page_size;
    transport_link_send(to, TRANSPORT_PAGE, message, sizeof *message, (const void *)start_of(message->run),
                        size);
}

static void install_pages(struct coherence_protocol *node, struct coherence_run run, const void *data,
                          bool writable)
{
    (void)node;
    counted.pages_in += run.end - run.first;
    new_pages += coherence_arrivals_note(run);
    coherence_pages_install(run, data, writable);
}

static void clear_pages(struct coherence_protocol *node, struct coherence_run run, bool to_write)
{
    (void)node;
    if (transport_node != 0)
        new_pages += coherence_arrivals_note(run);
    coherence_pages_clear(run, to_write);
}

static void load_pages(struct coherence_protocol *node, struct coherence_run run)
{
    (void)node;
    uintptr_t view = start_of(run) + coherence_mapping_of(run.first)->view_offset;
    if (!linux_maps_can_read(view + size_of(run) - 1))
        freestanding_fatal(TRANSPORT_UNREADABLE);
    coherence_pages_install(run, (const void *)view, false);
}

static void protect_pages(struct coherence_protocol *node, struct coherence_run run, bool writable)
{
    (void)node;
    coherence_pages_protect(run, writable);
}

static void drop_pages(struct coherence_protocol *node, struct coherence_run run)
{
    (void)node;
    coherence_pages_drop(run);
}

static void wake_thread(struct coherence_protocol *node, struct coherence_access *access)
{
    (void)node;
    transport_progress_signal(&((struct coherence_thread *)access)->event);
}

static const struct coherence_host host = {.extent = find_extent,
                                           .send = send_message,
                                           .install = install_pages,
                                           .clear = clear_pages,
                                           .load = load_pages,
                                           .protect = protect_pages,
                                           .drop = drop_pages,
                                           .wake = wake_thread};

static void on_alarm(void);

/* Must follow every call into the protocol. */
static void follow_up(uint64_t now)
{
    transport_progress_set_alarm(coherence_protocol_deadline(&coherence_node, now), on_alarm);
    if (when_quiet && !coherence_node.outstanding) {
        void (*quiet)(void) = when_quiet;
        when_quiet = NULL;
        quiet();
    }
}

static void on_alarm(void)
{
    uint64_t now = arch_now_ns();
    coherence_protocol_retry(&coherence_node, now);
    follow_up(now);
}

/* A request may overtake the message that maps its page here. It is then forwarded to the origin. */
static bool is_about_shared_memory(const struct coherence_message *message)
{
    bool asks = message->verb == COHERENCE_ASK_READ || message->verb == COHERENCE_ASK_WRITE;
    const struct coherence_mapping *mapping = coherence_mapping_of(message->page);
    return (asks && transport_node != 0) || (mapping && coherence_map_is_paged(mapping));
}

static void grow_deferred(void)
{
    size_t size = coherence_node.deferred_capacity * sizeof *coherence_node.deferred;
    coherence_node.deferred = freestanding_grow(coherence_node.deferred, size, 2 * size);
    coherence_node.deferred_capacity *= 2;
}

static void on_page(const struct transport_message *wire)
{
    const struct coherence_message *message = wire->body;
    transport_progress_require(
        wire,
        coherence_check_message(&coherence_node, wire->from, message, transport_node_count, most_pages) &&
            is_about_shared_memory(message) &&
            wire->size == sizeof *message + (message->has_data ? size_of(message->run) : 0));
    uint64_t now = arch_now_ns();
    if (coherence_node.deferred_count == coherence_node.deferred_capacity &&
        coherence_node.deferred_capacity < DEFERRED_MAX)
        grow_deferred();
    if (!coherence_protocol_receive(&coherence_node, wire->from, message, message + 1, now))
        freestanding_fatal("node %u has more than %d requests for pages waiting", transport_node,
                           DEFERRED_MAX);
    follow_up(now);
}

/* Lock held. Makes a request for each mapping, since a request is dropped at the first hole. */
static void add_prefetches(struct coherence_run run, enum coherence_right right)
{
    for (const struct coherence_mapping *mapping;
         run.first < run.end && (mapping = coherence_map_from(&coherence_mappings, start_of(run)));) {
        struct coherence_run part = {BASE_MAX(run.first, mapping->start / coherence_page_size),
                                     BASE_MIN(run.end, mapping->end / coherence_page_size)};
        if (coherence_map_is_paged(mapping) && allows(mapping->protection, PROT_READ))
            coherence_prefetch_add(
                &coherence_node.prefetches,
                (struct coherence_prefetch_request){.run = part, .right = right, .complete = true});
        run.first = part.end;
    }
}

static void send_prefetches(void)
{
    if (!coherence_node.prefetches.count)
        return;
    uint64_t now = arch_now_ns();
    transport_link_gather();
    coherence_protocol_retry(&coherence_node, now);
    transport_link_flush();
    follow_up(now);
}

static void on_release(const struct transport_message *message)
{
    const struct coherence_run *run = message->body;
    transport_progress_require(message, transport_node == 0 && coherence_run_is_valid(*run));
    add_prefetches(*run, COHERENCE_WRITE);
    send_prefetches();
}

void coherence_open(const struct job_launch *job, size_t page_size)
{
    coherence_page_size = page_size;
    most_pages = (TRANSPORT_LINK_MAX_MESSAGE - sizeof(struct coherence_message)) / page_size;
    coherence_node.host = &host;
    coherence_node.self = job->node;
    coherence_node.hold_ns = (uint64_t)job->hold_us * 1000;
    coherence_node.read_ahead = (uint32_t)BASE_MIN(BASE_MAX(job->read_ahead, 1), most_pages);
    coherence_node.deferred = freestanding_map(FIRST_CAPACITY * sizeof(struct coherence_message));
    coherence_node.deferred_capacity = FIRST_CAPACITY;
    coherence_node.table.allocate = freestanding_map;
    coherence_node.table.copy_words = (job->node_count + 63) / 64;

    history = job->prefetch ? freestanding_map(sizeof *history) : NULL;

    coherence_arrivals_open();
    coherence_pages_open(job->use_mprotect);
    transport_progress_handle(TRANSPORT_PAGE, sizeof(struct coherence_message), on_page);
    transport_progress_handle(TRANSPORT_RELEASE, sizeof(struct coherence_run), on_release);
}

/* Lock held, also on return. */
static void obtain(struct coherence_thread *thread, uint64_t page, enum coherence_right right, unsigned stuck)
{
    uint64_t began = arch_now_ns();
    uint32_t seen = atomic_load_explicit(&thread->event, memory_order_relaxed);
    uint32_t lost = coherence_table_entry(&coherence_node.table, page)->lost;
    thread->holding = true;
    bool over = coherence_protocol_fault(&coherence_node, &thread->access, page, right, stuck, began);
    follow_up(began);
    if (over)
        return;
    transport_progress_unlock();
    transport_progress_await_signal(&thread->event, seen);
    transport_progress_lock();
    uint64_t now = arch_now_ns();
    if (history && thread->access.window.first == thread->access.window.end)
        coherence_history_note(history, &coherence_node, page, right);
    coherence_protocol_resume(&coherence_node, &thread->access, now);
    follow_up(now);
    if (coherence_on_wait)
        coherence_on_wait(thread, page, right, lost != 0, now - began);
    thread->faults++;
    thread->fault_ns += now - began;
    counted.faults++;
    counted.fault_ns += now - began;
}

bool coherence_fault(struct coherence_thread *thread, uintptr_t address, int needs, uint64_t digest)
{
    unsigned stuck = coherence_count_repeat(&thread->tracked, digest);
    transport_progress_lock();
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, address);
    /* The origin's constant memory is the kernel's own mapping. */
    bool tracked = mapping && coherence_map_is_paged(mapping) && allows(mapping->protection, needs) &&
                   (mapping->kind == COHERENCE_TRACKED || transport_node != 0);
    if (tracked)
        obtain(thread, address / coherence_page_size, needs == PROT_WRITE ? COHERENCE_WRITE : COHERENCE_READ,
               stuck);
    transport_progress_unlock();
    return tracked;
}

void coherence_fetch(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                     struct coherence_run window)
{
    window.end = BASE_MIN(window.end, window.first + most_pages);
    transport_progress_lock();
    thread->access.window = window;
    obtain(thread, page, right, 0);
    thread->access.window = (struct coherence_run){0};
    transport_progress_unlock();
}

void coherence_release_holds(struct coherence_thread *thread)
{
    if (!thread->holding)
        return;
    thread->holding = false;
    transport_progress_lock();
    uint64_t now = arch_now_ns();
    coherence_protocol_release_holds(&coherence_node, &thread->access, now);
    follow_up(now);
    transport_progress_unlock();
}

void coherence_offer(unsigned node, uintptr_t address)
{
    if (transport_node != 0 || node == 0 || node >= transport_node_count ||
        address / coherence_page_size >= COHERENCE_PAGE_LIMIT)
        return;
    coherence_protocol_offer(&coherence_node, node, address / coherence_page_size);
}

void coherence_begin_phase(uint64_t key)
{
    if (!history)
        return;
    transport_progress_lock();
    coherence_history_begin(history, &coherence_node, key);
    send_prefetches();
    transport_progress_unlock();
}

void coherence_prefetch(struct coherence_run run, enum coherence_right right)
{
    transport_progress_lock();
    add_prefetches(run, right);
    send_prefetches();
    transport_progress_unlock();
}

static bool is_held(const struct coherence_page *entry, bool owned_only)
{
    return entry->right != COHERENCE_NONE && (!owned_only || entry->owner == transport_node);
}

static void release(uint64_t page, uint64_t end, bool owned_only)
{
    if (transport_node == 0)
        return;
    struct coherence_table *table = &coherence_node.table;
    transport_progress_lock();
    transport_link_gather();
    for (; (page = coherence_table_skip(table, page, end)) < end; page++) {
        struct coherence_run run = {page, page};
        while (run.end < end && is_held(coherence_table_entry(table, run.end), owned_only))
            run.end++;
        if (run.first < run.end)
            transport_link_send(0, TRANSPORT_RELEASE, &run, sizeof run, NULL, 0);
        page = run.end;
    }
    transport_link_flush();
    transport_progress_unlock();
}

static uint64_t page_below(uintptr_t address)
{
    return BASE_MIN(address / coherence_page_size, COHERENCE_PAGE_LIMIT);
}

void coherence_release(uintptr_t first, uintptr_t last)
{
    /* A page at either end may hold other data. */
    release(page_below(first) + (first % coherence_page_size != 0),
            page_below(last == UINTPTR_MAX ? last : last + 1), false);
}

void coherence_give_back(void)
{
    /* Only mapped ranges are scanned, because the table's empty parts take memory once they are read. */
    for (uint64_t address = 0;;) {
        transport_progress_lock();
        const struct coherence_mapping *next = coherence_map_from(&coherence_mappings, address);
        struct coherence_mapping mapping = next ? *next : (struct coherence_mapping){0};
        transport_progress_unlock();
        if (!next)
            return;
        if (mapping.kind == COHERENCE_TRACKED && allows(mapping.protection, PROT_WRITE))
            release(mapping.start / coherence_page_size, mapping.end / coherence_page_size, true);
        address = mapping.end;
    }
}

void coherence_count(struct job_counters *counters)
{
    counters->faults = counted.faults;
    counters->fault_ns = counted.fault_ns;
    counters->pages_in = counted.pages_in;
    counters->prefetched = coherence_node.prefetched_pages;
    counters->pages_out = counted.pages_out;
}

void coherence_read_activity(struct job_activity *activity)
{
    activity->faults = counted.faults;
    activity->fault_ns = counted.fault_ns;
    activity->pages = counted.pages_in;
    activity->new_pages = new_pages;
}

void coherence_note_move(void)
{
    coherence_arrivals_restart();
}

static void set_paused(bool paused)
{
    uint64_t now = arch_now_ns();
    coherence_protocol_pause(&coherence_node, paused, now);
    follow_up(now);
}

void coherence_pause(void (*quiet)(void))
{
    when_quiet = quiet;
    set_paused(true);
}

void coherence_resume(void)
{
    set_paused(false);
}
