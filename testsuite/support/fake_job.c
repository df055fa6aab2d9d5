#include "support/fake_job.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/futex.h"
#include "support/check.h"

#define PAGE 4096
#define PAGES 256

struct fake_counts fake_counts;

static _Alignas(PAGE) char node_local[FAKE_NODES][PAGES * PAGE];
static _Atomic size_t used[FAKE_NODES];
static _Thread_local unsigned here;

int fake_node_of(const void *address)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)node_local;
    return offset < sizeof node_local ? (int)(offset / sizeof node_local[0]) : -1;
}

static void *allocate_local(unsigned node, size_t size)
{
    size = (size + PAGE - 1) / PAGE * PAGE;
    size_t offset = atomic_fetch_add(&used[node], size);
    CHECK(offset + size <= sizeof node_local[node]);
    fake_counts.local_blocks++;
    return node_local[node] + offset;
}

static unsigned node(void)
{
    return here;
}

static void move(unsigned to)
{
    CHECK(to < FAKE_NODES);
    here = to;
}

static void signal_event(_Atomic uint32_t *event)
{
    uint32_t before = atomic_load(event);
    while (!atomic_compare_exchange_weak(event, &before, (before + JOB_EVENT_STEP) & ~JOB_EVENT_SLEEPER))
        continue;
    if (before & JOB_EVENT_SLEEPER)
        base_futex_wake(event, INT_MAX);
}

static void post(void *to, const void *from, size_t size, _Atomic uint32_t *event)
{
    CHECK(size % 8 == 0 && size <= JOB_MAX_POST);
    CHECK(fake_node_of(to) >= 0 && fake_node_of(to) != (int)here);
    CHECK_EQUAL(fake_node_of(event), fake_node_of(to));
    fake_counts.posts++;
    for (size_t i = 0; i < size / 8; i++) {
        uint64_t word;
        memcpy(&word, (const char *)from + 8 * i, 8);
        atomic_store_explicit((_Atomic uint64_t *)to + i, word, memory_order_release);
    }
    signal_event(event);
}

static void broadcast(void *const *blocks, unsigned count, struct job_notice notice)
{
    for (unsigned i = 0; i < count; i++) {
        CHECK(fake_node_of(blocks[i]) >= 0);
        _Atomic uint64_t *word = (_Atomic uint64_t *)((char *)blocks[i] + notice.word_at);
        for (uint64_t seen = *word; seen < notice.value;)
            atomic_compare_exchange_weak(word, &seen, notice.value);
        signal_event((_Atomic uint32_t *)((char *)blocks[i] + notice.event_at));
    }
}

static uint64_t claim(struct job_chunk_counter *counter, uint64_t loop, uint64_t count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    CHECK(fake_node_of(counter) >= 0);
    fake_counts.claims += fake_node_of(counter) != (int)here;
    pthread_mutex_lock(&lock);
    if (loop > counter->loop)
        *counter = (struct job_chunk_counter){loop, 0};
    uint64_t first = loop == counter->loop ? counter->next : UINT64_MAX;
    counter->next += loop == counter->loop ? count : 0;
    pthread_mutex_unlock(&lock);
    return first;
}

static void check_reachable(const void *word)
{
    CHECK(fake_node_of(word) < 0 || fake_node_of(word) == (int)here);
}

static void wait(_Atomic uint32_t *word, uint32_t seen)
{
    check_reachable(word);
    base_futex_wait(word, seen);
}

static void wait_for(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
    CHECK_EQUAL(fake_node_of(word), here);
    struct timespec time = {(time_t)(ns / BASE_NS_PER_SECOND), (long)(ns % BASE_NS_PER_SECOND)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &time, NULL, 0);
}

static void wake(_Atomic uint32_t *word, int count)
{
    check_reachable(word);
    base_futex_wake(word, count);
}

static void begin_phase(const struct job_phase *phase, const void *from, size_t size)
{
    fake_counts.variables += phase->variables && here == 0;
    for (unsigned i = 0; i < phase->child_count; i++)
        post(phase->children[i].to, from, size, phase->children[i].event);
}

static void arrive(bool had_tasks)
{
    (void)had_tasks;
}

static void note_lock(const void *word)
{
    CHECK(word);
}

static void end_phase(struct job_target parent, uint64_t word, bool ends_region)
{
    (void)ends_region;
    CHECK_EQUAL(!parent.event, here == 0);
    if (parent.event)
        post(parent.to, &word, sizeof word, parent.event);
}

static _Atomic uint32_t phases;

static void phase(uint64_t key, uint32_t number, uint32_t team_size)
{
    CHECK(number && team_size > 1);
    atomic_fetch_add_explicit(&phases, 1, memory_order_relaxed);
    CHECK(key);
    fake_counts.phases++;
}

static void thread_faults(uint64_t *count, uint64_t *ns)
{
    *count = 0;
    *ns = 0;
}

static void counters(unsigned of, struct job_counters *result)
{
    CHECK(of < FAKE_NODES);
    *result = (struct job_counters){0};
}

/* With no faults or messages to blame, the team is never placed elsewhere, nor forced to migrate. */
static void activity(unsigned of, struct job_activity *result)
{
    CHECK(of < FAKE_NODES);
    *result = (struct job_activity){0};
}

static bool is_oversubscribed(void)
{
    return false;
}

static void register_thread(unsigned number)
{
    (void)number;
}

static void force(const struct job_forced_migration *ranges)
{
    CHECK(!ranges);
}

/* The fake nodes' CPUs are made up. */
static void bind(const uint64_t *cpus, int place_node)
{
    (void)cpus;
    (void)place_node;
}

const struct job *openpop_cluster_job(void)
{
    static const struct job_domain domains[FAKE_DOMAINS] = {
        {0, 2, -1, 0, {3}}, {0, 1, -1, 0, {1}}, {1, 1, -1, 0, {2}},
        {1, 2, -1, 0, {3}}, {1, 2, -1, 0, {3}}, {2, 2, -1, 0, {3}},
    };
    static const struct job span = {
        .node_count = FAKE_NODES,
        .domain_count = FAKE_DOMAINS,
        .domains = domains,
        .page_size = PAGE,
        .fault_cost_ns = 30000,
        .memory.allocate_local = allocate_local,
        .migration.node = node,
        .migration.move = move,
        .migration.bind = bind,
        .messages.post = post,
        .messages.broadcast = broadcast,
        .messages.claim = claim,
        .messages.wait = wait,
        .messages.wake = wake,
        .messages.is_oversubscribed = is_oversubscribed,
        .messages.wait_for = wait_for,
        .phases = {begin_phase, arrive, end_phase, note_lock},
        .memory.phase = phase,
        .memory.phases = &phases,
        .metrics.thread_faults = thread_faults,
        .metrics.counters = counters,
        .metrics.activity = activity,
        .migration.register_thread = register_thread,
        .migration.force = force,
    };
    return &span;
}
