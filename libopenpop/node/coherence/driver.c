#include "node/coherence/driver.h"

#include "common/base/compiler.h"
#include "node/coherence/arrivals.h"
#include "node/coherence/pages.h"
#include "node/coherence/replay.h"
#include "node/transport/model.h"

#define OBSERVED_RUNS 8

#define FOR_EACH_SHARD(shard, bits)                                                                          \
    for (struct coherence_shard *shard = coherence_shards; (bits) >> (shard - coherence_shards); shard++)    \
        if ((bits) >> (shard - coherence_shards) & 1)

coherence_wait_listener *_Atomic coherence_on_wait;

static bool plans;

static void on_release(const struct transport_message *message)
{
    const struct coherence_run *run = message->body;
    transport_progress_require(message, transport_node == 0 && coherence_run_is_valid(*run));
    struct coherence_shard *shard = coherence_shard_of(run->first);
    transport_progress_include(shard->protocol.shard);
    coherence_shard_add_prefetch(
        shard, (struct coherence_prefetch_request){.run = *run, .right = COHERENCE_WRITE, .complete = true});
    coherence_shard_send_prefetches(shard);
}

void coherence_open(const struct job_launch *job, size_t page_size)
{
    coherence_page_size = page_size;
    plans = job->prefetch;
    coherence_shard_open(job);
    coherence_arrivals_open();
    coherence_pages_open(job->use_mprotect, job->memory_limit);
    transport_progress_handle(TRANSPORT_RELEASE, sizeof(struct coherence_run), on_release);
}

static void change_holds(struct coherence_thread *thread, unsigned shards,
                         void (*change)(struct coherence_protocol *, struct coherence_access *, uint64_t))
{
    FOR_EACH_SHARD (shard, shards) {
        coherence_shard_lock(shard);
        uint64_t now = transport_now_ns();
        change(&shard->protocol, &thread->access, now);
        coherence_shard_follow_up(shard, now);
        coherence_shard_unlock(shard);
    }
}

/* Returns a bit for each other shard in which a fault on this page may have extended the thread's holds. */
static unsigned refault_elsewhere(struct coherence_thread *thread, uint64_t page, unsigned stuck,
                                  uint64_t now)
{
    unsigned others = coherence_hold_shards(&thread->access, transport_channel_count, stuck, now) &
                      ~(1U << coherence_table_shard(&coherence_table, page));
    FOR_EACH_SHARD (shard, others) {
        coherence_shard_lock(shard);
        coherence_protocol_refault(&shard->protocol, &thread->access, page, stuck, now);
        coherence_shard_follow_up(shard, now);
        coherence_shard_unlock(shard);
    }
    return others;
}

void coherence_report_wait(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                           enum coherence_wait kind, uint64_t ns)
{
    struct coherence_shard *shard = coherence_shard_of(page);
    atomic_fetch_add_explicit(&shard->faults, kind != COHERENCE_WAIT_PLANNED, memory_order_relaxed);
    atomic_fetch_add_explicit(&shard->fault_ns, ns, memory_order_relaxed);
    thread->faults++;
    thread->fault_ns += ns;
    coherence_wait_listener *listener = coherence_on_wait;
    if (listener)
        listener(thread, page, right, kind, ns);
}

/* A service thread may install the pages, so the faulting thread says where they belong. */
static void expect_pages(const struct coherence_guesses *guesses, uint64_t page)
{
    coherence_pages_expect((struct coherence_run){page, page + 1});
    for (unsigned i = 0; guesses && i < guesses->count; i++)
        coherence_pages_expect(guesses->runs[i]);
}

/* Drops the lock of the page's shard, which the caller has taken. */
static void obtain(struct coherence_thread *thread, uint64_t page, enum coherence_right right, unsigned stuck,
                   uint64_t began)
{
    struct coherence_shard *shard = coherence_shard_of(page);
    uint32_t seen = atomic_load_explicit(&thread->access.event, memory_order_relaxed);
    uint32_t lost = coherence_table_entry(&coherence_table, page)->lost;
    bool asks = !coherence_table_entry(&coherence_table, page)->busy;
    uint64_t pages_in = shard->pages_in;
    expect_pages(thread->access.guesses, page);
    thread->holding = true;
    /* A strided loop asks for many rows at once. */
    bool many = thread->access.guesses && thread->access.guesses->count > 1;
    if (many)
        transport_link_gather_on(shard->channel);
    bool over = coherence_protocol_fault(&shard->protocol, &thread->access, page, right, stuck, began);
    if (many)
        transport_link_flush_on(shard->channel);
    coherence_shard_follow_up(shard, began);
    coherence_shard_unlock(shard);
    if (over)
        return;
    transport_progress_await_signal_on(shard->protocol.shard, &thread->access.event, seen);
    coherence_shard_lock(shard);
    uint64_t now = transport_now_ns();
    coherence_protocol_resume(&shard->protocol, &thread->access, now);
    coherence_shard_follow_up(shard, now);
    if (asks)
        coherence_readahead_measure(&thread->ahead, thread->access.waited, shard->pages_in - pages_in);
    coherence_shard_unlock(shard);
    coherence_report_wait(thread, page, right, lost ? COHERENCE_WAIT_AGAIN : COHERENCE_WAIT_FIRST,
                          now - began);
}

bool coherence_fault(struct coherence_thread *thread, uintptr_t address, int needs, uint64_t digest,
                     uintptr_t instruction)
{
    unsigned stuck = coherence_count_repeat(&thread->tracked, digest);
    uint64_t page = address / coherence_page_size, now = transport_now_ns();
    enum coherence_right right = needs == PROT_WRITE ? COHERENCE_WRITE : COHERENCE_READ;
    bool reads_ahead = coherence_plan_fault(&thread->plan, page, right, now);
    uint64_t ns = coherence_replay(&thread->plan, &thread->access);
    if (ns) {
        coherence_report_wait(thread, page, right, COHERENCE_WAIT_AGAIN, ns);
        now = transport_now_ns();
    }
    unsigned others = refault_elsewhere(thread, page, stuck, now);
    struct coherence_shard *shard = coherence_shard_of(page);
    coherence_shard_lock(shard);
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, address);
    /* The origin's constant memory is the kernel's own mapping. */
    bool tracked = mapping && coherence_map_is_paged(mapping) && coherence_map_allows(mapping, needs) &&
                   (mapping->kind == COHERENCE_TRACKED || transport_node != 0);
    if (tracked) {
        struct coherence_miss miss = {.page = page,
                                      .huge = coherence_pages_would_be_huge(mapping),
                                      .offset = address % coherence_page_size,
                                      .page_size = coherence_page_size,
                                      .instruction = instruction,
                                      .right = right};
        thread->access.guesses =
            reads_ahead ? coherence_protocol_guess(&shard->protocol, &thread->ahead, miss) : NULL;
        obtain(thread, page, right, stuck, now);
        coherence_plan_note_guesses(&thread->plan, thread->access.guesses);
    } else {
        coherence_shard_unlock(shard);
    }
    change_holds(thread, others, coherence_protocol_resume);
    coherence_plan_resume(&thread->plan, transport_now_ns());
    return tracked;
}

void coherence_fetch(struct coherence_thread *thread, uint64_t page, enum coherence_right right,
                     struct coherence_run window)
{
    window.end = BASE_MIN(window.end, window.first + coherence_shard_most_pages);
    thread->access.window = window;
    thread->access.guesses = NULL;
    coherence_shard_lock(coherence_shard_of(page));
    obtain(thread, page, right, 0, transport_now_ns());
    thread->access.window = (struct coherence_run){0};
}

void coherence_prepare_loan(struct coherence_thread *thread, uint64_t page)
{
    const struct coherence_shard *shard = coherence_shard_of(page);
    coherence_shard_lock(shard);
    const struct coherence_mapping *mapping = coherence_mapping_of(page);
    const struct coherence_page *entry =
        mapping && mapping->kind == COHERENCE_TRACKED && coherence_map_allows(mapping, PROT_WRITE)
            ? coherence_table_entry(&coherence_table, page)
            : NULL;
    if (!entry || entry->on_loan || entry->right == COHERENCE_WRITE) {
        coherence_shard_unlock(shard);
        return;
    }
    thread->access.window = (struct coherence_run){page, page + 1};
    thread->access.guesses = NULL;
    obtain(thread, page, COHERENCE_WRITE, 0, transport_now_ns());
    thread->access.window = (struct coherence_run){0};
}

void coherence_release_holds(struct coherence_thread *thread)
{
    if (!thread->holding)
        return;
    thread->holding = false;
    uint64_t now = transport_now_ns();
    coherence_plan_stop(&thread->plan, now);
    change_holds(thread, coherence_hold_shards(&thread->access, transport_channel_count, 0, now),
                 coherence_protocol_release_holds);
}

bool coherence_begin_phase(struct coherence_thread *thread, uint64_t key, uint16_t number, unsigned team_size)
{
    bool first = coherence_table.phase != number && atomic_exchange(&coherence_table.phase, number) != number;
    coherence_readahead_begin_phase(&thread->ahead, key, team_size);
    if (!plans)
        return first;
    struct coherence_plan *plan = &thread->plan;
    plan->table = &coherence_table;
    plan->self = transport_node;
    plan->groups.grow = freestanding_grow;
    /* Only faults show a trace who shares what, and why. */
    uint8_t *observed = &thread->observed[coherence_phase_hash(key, 0) % BASE_COUNT(thread->observed)];
    bool observes = coherence_on_wait && *observed < OBSERVED_RUNS;
    *observed += observes;
    coherence_plan_begin(plan, observes ? 0 : key, number);
    uint64_t ns = coherence_replay(plan, &thread->access);
    if (ns)
        coherence_report_wait(thread, thread->access.page, COHERENCE_NONE, COHERENCE_WAIT_PLANNED, ns);
    /* A thread that has never faulted is spared the clock. */
    if (plan->log.capacity)
        coherence_plan_resume(plan, transport_now_ns());
    return first;
}

/* A request begins at the shard of its first page, which passes on what belongs to others. */
void coherence_prefetch(struct coherence_run run, enum coherence_right right)
{
    coherence_pages_expect(run);
    struct coherence_shard *shard = coherence_shard_of(run.first);
    coherence_shard_lock(shard);
    coherence_shard_add_prefetch(
        shard, (struct coherence_prefetch_request){.run = run, .right = right, .complete = true});
    coherence_shard_send_prefetches(shard);
    coherence_shard_unlock(shard);
}

/* The origin queues only so many requests, so those for scattered pages include the pages between them. */
#define GIVE_BACK_GAP 64

/* Takes in gaps of up to `gap` pages. It only advises the origin, so it reads the table without the shards'
 * locks. */
static void release(uint64_t page, uint64_t end, uint64_t gap)
{
    if (transport_node == 0)
        return;
    struct coherence_table *table = &coherence_table;
    transport_progress_lock();
    transport_link_gather();
    for (; (page = coherence_table_skip(table, page, end)) < end; page++) {
        struct coherence_run run = {page, page};
        for (uint64_t next = page; next < end && next <= run.end + gap; next++) {
            if (coherence_table_has(table, next) &&
                coherence_table_entry(table, next)->right != COHERENCE_NONE)
                run.end = next + 1;
            else if (next == page)
                break;
        }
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
            page_below(last == UINTPTR_MAX ? last : last + 1), 0);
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
        if (mapping.kind == COHERENCE_TRACKED && coherence_map_allows(&mapping, PROT_WRITE))
            release(mapping.start / coherence_page_size, mapping.end / coherence_page_size, GIVE_BACK_GAP);
        address = mapping.end;
    }
}

void coherence_count(struct job_counters *counters)
{
    for (const struct coherence_shard *shard = coherence_shards;
         shard < coherence_shards + transport_channel_count; shard++) {
        counters->faults += shard->faults;
        counters->fault_ns += shard->fault_ns;
        counters->pages_in += shard->pages_in;
        counters->prefetched += shard->prefetched;
        counters->pages_out += shard->pages_out;
    }
}

void coherence_read_activity(struct job_activity *activity)
{
    for (const struct coherence_shard *shard = coherence_shards;
         shard < coherence_shards + transport_channel_count; shard++) {
        activity->faults += shard->faults;
        activity->fault_ns += shard->fault_ns;
        activity->pages += shard->pages_in;
        activity->new_pages += shard->new_pages;
    }
}

void coherence_note_move(void)
{
    coherence_arrivals_restart();
}
