#include "node/coherence/shard.h"

#include "common/base/compiler.h"
#include "node/coherence/arrivals.h"
#include "node/coherence/check.h"
#include "node/coherence/pages.h"
#include "node/linux/maps.h"
#include "node/transport/model.h"

/* That of a huge page, and of what one of the kernel's page-table locks covers. */
#define BLOCK_SIZE (2U << 20)
#define AT_ONCE 0

/* The list of deferred requests doubles as it fills. At most it holds one for each page that any node
 * prefetches, and as many again for faults. */
enum {
    FIRST_CAPACITY = 256,
    DEFERRED_MAX = 2 * JOB_MAX_NODES * COHERENCE_MOST_BUSY_PAGES
};

struct coherence_shard *coherence_shards;
uint64_t coherence_shard_most_pages;

static void (*when_quiet)(void); /* under the progress lock */
static _Atomic unsigned draining_shards;

static uintptr_t start_of(struct coherence_run run)
{
    return run.first * coherence_page_size;
}

static size_t size_of(struct coherence_run run)
{
    return (run.end - run.first) * coherence_page_size;
}

static bool find_extent(struct coherence_protocol *node, uint64_t page, struct coherence_extent *extent)
{
    (void)node;
    const struct coherence_mapping *mapping = coherence_mapping_of(page);
    if (!mapping || !coherence_map_is_paged(mapping) || !coherence_map_allows(mapping, PROT_READ))
        return false;
    *extent = (struct coherence_extent){.run = coherence_pages_of(*mapping),
                                        .constant = mapping->kind == COHERENCE_CONSTANT,
                                        .backed = mapping->view_offset != 0};
    return true;
}

static void send_message(struct coherence_protocol *node, unsigned to,
                         const struct coherence_message *message)
{
    struct coherence_shard *shard = (struct coherence_shard *)node;
    size_t size = message->has_data ? size_of(message->run) : 0;
    /* A constant page may lie past the end of its file. Gathering would copy it and fault, whereas a direct
     * write fails cleanly. */
    if (size && coherence_table_entry(node->table, message->run.first)->right == COHERENCE_NONE)
        transport_link_flush_on(shard->channel);
    /* The pages stay readable until drop_pages, which follows. Meanwhile another shard must not bring news of
     * what the new owner has written. */
    bool is_loan = message->verb == COHERENCE_LEND || message->verb == COHERENCE_RETURN;
    if ((message->verb == COHERENCE_GIVE_OWNERSHIP || (is_loan && message->to_write)) &&
        transport_channel_count > 1)
        transport_link_withhold(shard->channel);
    freestanding_count(&shard->pages_out, size / coherence_page_size);
    transport_link_send_on(shard->channel, to, TRANSPORT_PAGE, message, sizeof *message,
                           (const void *)start_of(message->run), size);
    if (shard->channel != node->shard)
        transport_link_fence(node->shard, to);
}

static void send_back(struct coherence_protocol *node, unsigned to, const struct coherence_message *message,
                      const void *data)
{
    transport_link_send_on(node->shard, to, TRANSPORT_PAGE, message, sizeof *message, data,
                           message->has_data ? size_of(message->run) : 0);
}

static bool hand_over(struct coherence_protocol *node, unsigned to, const struct coherence_message *message)
{
    struct coherence_shard *shard = (struct coherence_shard *)node;
    const void *contents = coherence_pages_evict(message->run);
    if (!contents)
        return false;
    freestanding_count(&shard->pages_out, message->run.end - message->run.first);
    transport_link_send_on(shard->channel, to, TRANSPORT_PAGE, message, sizeof *message, contents,
                           size_of(message->run));
    coherence_pages_release(contents);
    return true;
}

static void install_pages(struct coherence_protocol *node, struct coherence_run run, const void *data,
                          bool writable)
{
    freestanding_count(&((struct coherence_shard *)node)->pages_in, run.end - run.first);
    freestanding_count(&((struct coherence_shard *)node)->new_pages, coherence_arrivals_note(run));
    coherence_pages_install(run, data, writable);
}

static void clear_pages(struct coherence_protocol *node, struct coherence_run run, bool to_write)
{
    if (transport_node != 0)
        freestanding_count(&((struct coherence_shard *)node)->new_pages, coherence_arrivals_note(run));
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
    coherence_pages_drop(run);
    transport_link_let_go(((struct coherence_shard *)node)->channel);
}

static void wake_thread(struct coherence_protocol *node, struct coherence_access *access)
{
    (void)node;
    transport_progress_signal(&access->event);
}

/* That shard's lock cannot be taken here, so its service thread takes the request up. */
static void pass_prefetch(struct coherence_protocol *node, struct coherence_prefetch_request request)
{
    (void)node;
    struct coherence_shard *other = coherence_shard_of(request.run.first);
    freestanding_lock(&other->inbox_lock);
    coherence_prefetch_add(&other->inbox, request);
    freestanding_unlock(&other->inbox_lock);
    transport_progress_set_alarm(other->protocol.shard, AT_ONCE);
}

static const struct coherence_host host = {.extent = find_extent,
                                           .send = send_message,
                                           .send_back = send_back,
                                           .hand_over = hand_over,
                                           .install = install_pages,
                                           .clear = clear_pages,
                                           .load = load_pages,
                                           .protect = protect_pages,
                                           .drop = drop_pages,
                                           .wake = wake_thread,
                                           .pass = pass_prefetch};

void coherence_shard_follow_up(struct coherence_shard *shard, uint64_t now)
{
    const struct coherence_protocol *node = &shard->protocol;
    transport_progress_set_alarm(node->shard, coherence_protocol_deadline(node, now));
    atomic_store_explicit(&shard->prefetched, node->prefetched_pages, memory_order_relaxed);
    if (shard->draining && !node->outstanding) {
        shard->draining = false;
        if (--draining_shards == 0 && node->shard != 0)
            transport_progress_set_alarm(0, AT_ONCE);
    }
    /* Only shard 0 is sure to have the progress lock. */
    if (node->shard == 0 && when_quiet && draining_shards == 0) {
        void (*quiet)(void) = when_quiet;
        when_quiet = NULL;
        quiet();
    }
}

static void retry(struct coherence_shard *shard)
{
    uint64_t now = transport_now_ns();
    transport_link_gather_on(shard->channel);
    coherence_protocol_retry(&shard->protocol, now);
    transport_link_flush_on(shard->channel);
    coherence_shard_follow_up(shard, now);
}

static void on_alarm(unsigned channel)
{
    struct coherence_shard *shard = &coherence_shards[channel];
    freestanding_lock(&shard->inbox_lock);
    for (; shard->inbox.count; coherence_prefetch_remove_first(&shard->inbox))
        coherence_prefetch_add(&shard->protocol.prefetches, shard->inbox.requests[shard->inbox.first]);
    freestanding_unlock(&shard->inbox_lock);
    retry(shard);
}

/* A request may overtake the message that maps its page here. It is then forwarded to the origin. A loan of
 * such a page is refused. */
static bool is_about_shared_memory(const struct coherence_message *message)
{
    bool asks = message->verb == COHERENCE_ASK_READ || message->verb == COHERENCE_ASK_WRITE;
    const struct coherence_mapping *mapping = coherence_mapping_of(message->page);
    bool lends = message->verb == COHERENCE_LEND || message->verb == COHERENCE_RECALL;
    return ((asks || lends) && transport_node != 0) || (mapping && coherence_map_is_paged(mapping));
}

static void grow_deferred(struct coherence_protocol *node)
{
    size_t size = node->deferred_capacity * sizeof *node->deferred;
    node->deferred = freestanding_grow(node->deferred, size, 2 * size);
    node->deferred_capacity *= 2;
}

static void on_page(const struct transport_message *wire)
{
    const struct coherence_message *message = wire->body;
    struct coherence_shard *shard = coherence_shard_of(message->page);
    struct coherence_protocol *node = &shard->protocol;
    if (wire->channel == 0)
        transport_progress_include(node->shard);
    transport_progress_require(
        wire, (wire->channel == 0 || wire->channel == node->shard) &&
                  coherence_check_message(node, wire->from, message, transport_node_count,
                                          coherence_shard_most_pages) &&
                  is_about_shared_memory(message) &&
                  wire->size == sizeof *message + (message->has_data ? size_of(message->run) : 0));
    uint64_t now = transport_now_ns();
    if (node->deferred_count == node->deferred_capacity && node->deferred_capacity < DEFERRED_MAX)
        grow_deferred(node);
    if (!coherence_protocol_receive(node, wire->from, message, message + 1, now))
        freestanding_fatal("node %u has more than %d requests for pages waiting", transport_node,
                           DEFERRED_MAX);
    coherence_shard_follow_up(shard, now);
}

void coherence_shard_open(const struct job_launch *job)
{
    coherence_shard_most_pages =
        (TRANSPORT_LINK_MAX_MESSAGE - sizeof(struct coherence_message)) / coherence_page_size;
    coherence_table.allocate = freestanding_map;
    coherence_table.copy_words = (job->node_count + 63) / 64;
    coherence_table.shard_count = job->shard_count;
    coherence_table.block_shift = (unsigned)__builtin_ctzl(BLOCK_SIZE / coherence_page_size);
    coherence_shards = freestanding_map(job->shard_count * sizeof *coherence_shards);
    for (unsigned i = 0; i < job->shard_count; i++) {
        struct coherence_protocol *node = &coherence_shards[i].protocol;
        node->host = &host;
        node->table = &coherence_table;
        node->self = job->node;
        node->shard = coherence_shards[i].channel = i;
        node->hold_ns = (uint64_t)job->hold_us * 1000;
        node->read_ahead = (uint32_t)BASE_MIN(BASE_MAX(job->read_ahead, 1), coherence_shard_most_pages);
        node->deferred = freestanding_map(FIRST_CAPACITY * sizeof *node->deferred);
        node->deferred_capacity = FIRST_CAPACITY;
    }
    transport_progress_handle(TRANSPORT_PAGE, sizeof(struct coherence_message), on_page);
    transport_progress_handle_alarms(on_alarm);
}

/* Makes a request for each mapping, since a request is dropped at the first hole. */
void coherence_shard_add_prefetch(struct coherence_shard *shard, struct coherence_prefetch_request request)
{
    struct coherence_run run = request.run;
    for (const struct coherence_mapping *mapping;
         run.first < run.end && (mapping = coherence_map_from(&coherence_mappings, start_of(run)));
         run.first = request.run.end) {
        request.run = (struct coherence_run){BASE_MAX(run.first, mapping->start / coherence_page_size),
                                             BASE_MIN(run.end, mapping->end / coherence_page_size)};
        if (coherence_map_is_paged(mapping) && coherence_map_allows(mapping, PROT_READ))
            coherence_prefetch_add(&shard->protocol.prefetches, request);
    }
}

void coherence_shard_send_prefetches(struct coherence_shard *shard)
{
    if (shard->protocol.prefetches.count)
        retry(shard);
}

struct coherence_protocol *coherence_whole_node(void)
{
    transport_progress_include_all();
    return &coherence_shards[0].protocol;
}

static struct coherence_protocol *divert(uint64_t page)
{
    struct coherence_shard *shard = coherence_shard_of(page);
    transport_progress_include(shard->protocol.shard);
    shard->channel = 0;
    return &shard->protocol;
}

static void restore(uint64_t page)
{
    struct coherence_shard *shard = coherence_shard_of(page);
    shard->channel = shard->protocol.shard;
    /* Only deferred requests need the time, and reading it takes a system call. */
    coherence_shard_follow_up(shard, shard->protocol.deferred_count ? transport_now_ns() : 0);
}

void coherence_lend(unsigned node, uint64_t page, enum coherence_right right)
{
    coherence_loan_lend(divert(page), node, page, right);
    restore(page);
}

void coherence_end_loan(uint64_t page)
{
    coherence_loan_end(divert(page), page);
    restore(page);
}

static void set_paused(bool paused)
{
    transport_progress_include_all();
    uint64_t now = transport_now_ns();
    draining_shards = paused ? transport_channel_count : 0;
    /* Shard 0 comes last, so that it needs no alarm if the others are quiet already. */
    for (unsigned i = transport_channel_count; i-- > 0;) {
        coherence_shards[i].draining = paused;
        coherence_protocol_pause(&coherence_shards[i].protocol, paused, now);
        coherence_shard_follow_up(&coherence_shards[i], now);
    }
}

void coherence_pause(void (*quiet)(void))
{
    when_quiet = quiet;
    set_paused(true);
}

void coherence_resume(void)
{
    when_quiet = NULL;
    set_paused(false);
}
