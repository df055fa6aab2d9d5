#include "node/entry/job.h"

#include "common/arch/cpu.h"
#include "node/collective/futex.h"
#include "node/collective/node_local.h"
#include "node/collective/rpc.h"
#include "node/entry/run.h"
#include "node/process/affinity.h"
#include "node/process/forced.h"
#include "node/process/migrate.h"
#include "node/process/trace.h"
#include "node/process/watch.h"
#include "node/space/share.h"
#include "node/transport/activity.h"

#include <string.h>

/* A call's arguments and result. It lies on the program's stack, so it is read and written without the lock.
 */
struct request {
    void *target;
    const void *source;
    _Atomic uint32_t *word;
    uint64_t number, amount, result;
    enum transport_kind kind;
    bool summoned; /* to node `number` */
};

static void anchor_inside(void *argument)
{
    struct request *request = argument;
    request->target =
        collective_node_local_allocate(thread_self(), (unsigned)request->number, request->amount);
}

static void *anchor(unsigned node, size_t size)
{
    struct request request = {.number = node, .amount = size};
    entry_run(anchor_inside, &request);
    return request.target;
}

static void move(unsigned node)
{
    arch_trap(ARCH_TRAP_NUMBER, node, 0, 0);
}

static unsigned current_node(void)
{
    /* The signals that kept it at home may have ceased. */
    if (transport_node == 0 && thread_self()->storm.staying && thread_self()->assigned_node != 0)
        move(thread_self()->assigned_node);
    return *(volatile unsigned *)&transport_node;
}

static void post_inside(void *argument)
{
    const struct request *request = argument;
    struct thread *thread = thread_self();
    collective_node_local_post(thread, request->target, request->source, request->amount, request->word);
    coherence_let_go(&thread->dsm);
}

static void post(void *to, const void *from, size_t size, _Atomic uint32_t *event)
{
    /* `from` may be anchored, and a thread cannot move once it is on the private stack. */
    uint64_t words[JOB_MAX_POST / sizeof(uint64_t)];
    for (size_t i = 0; i < size / sizeof *words && i < sizeof words / sizeof *words; i++)
        words[i] = ((const volatile uint64_t *)from)[i];
    entry_run(post_inside, &(struct request){.target = to, .source = words, .amount = size, .word = event});
}

static void claim_inside(void *argument)
{
    struct request *request = argument;
    request->result =
        collective_node_local_claim(thread_self(), request->target, request->number, request->amount);
    /* A thread that does little but claim is seldom in the program's code at a tick. */
    request->number = process_forced_target(thread_self());
    request->summoned = request->number != transport_node;
}

static uint64_t claim(struct job_counter *tickets, uint64_t loop, uint64_t count)
{
    struct request request = {.target = tickets, .number = loop, .amount = count};
    entry_run(claim_inside, &request);
    if (request.summoned)
        move((unsigned)request.number);
    return request.result;
}

static bool is_anchored(const _Atomic uint32_t *word)
{
    return collective_node_local_node((uintptr_t)word) >= 0;
}

static bool is_anchored_here(const _Atomic uint32_t *word)
{
    return collective_node_local_node((uintptr_t)word) == (int)transport_node;
}

/* A futex on memory that is the origin's alone, such as a lock in a MAP_SHARED mapping. */
static void call_futex(_Atomic uint32_t *word, int operation, uint32_t value)
{
    arch_trap(SYS_futex, (long)word, operation, value);
}

static void wait_inside(void *argument)
{
    struct request *request = argument;
    struct thread *thread = thread_self();
    _Atomic uint32_t *word = request->word;
    uint32_t seen = (uint32_t)request->number;
    process_watch_rest(thread);
    if (is_anchored_here(word)) {
        coherence_let_go(&thread->dsm);
        transport_progress_wait(word, seen,
                                &(struct transport_patience){.interrupted = &thread->interrupted});
    } else if (collective_futex_is_shared((uintptr_t)word)) {
        collective_futex_wait(thread, (uintptr_t)word, seen, FUTEX_BITSET_MATCH_ANY,
                              (struct transport_patience){0});
    } else {
        request->result = !is_anchored(word);
    }
}

static void wait(_Atomic uint32_t *word, uint32_t seen)
{
    /* This load takes the thread to an anchored word's node. */
    if (atomic_load_explicit(word, memory_order_relaxed) != seen)
        return;
    struct request request = {.word = word, .number = seen};
    entry_run(wait_inside, &request);
    if (request.result)
        call_futex(word, FUTEX_WAIT_PRIVATE, seen);
}

static void wait_for_inside(void *argument)
{
    const struct request *request = argument;
    struct thread *thread = thread_self();
    struct timespec deadline = arch_raw_timespec(arch_raw_now() + request->amount);
    _Atomic uint32_t *word = request->word;
    uint32_t seen = (uint32_t)request->number;
    coherence_let_go(&thread->dsm);
    if (is_anchored_here(word))
        transport_progress_wait(
            word, seen,
            &(struct transport_patience){.interrupted = &thread->interrupted, .deadline = &deadline});
}

static void wait_for(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
    if (atomic_load_explicit(word, memory_order_relaxed) == seen)
        entry_run(wait_for_inside, &(struct request){.word = word, .number = seen, .amount = ns});
}

static void yield_inside(void *unused)
{
    (void)unused;
    struct thread *thread = thread_self();
    process_watch_rest(thread);
    coherence_let_go(&thread->dsm);
    ARCH_RAW(SYS_sched_yield);
}

static void yield(void)
{
    entry_run(yield_inside, NULL);
}

static void wake_inside(void *argument)
{
    struct request *request = argument;
    _Atomic uint32_t *word = request->word;
    uint32_t count = (uint32_t)request->number;
    if (is_anchored_here(word))
        transport_progress_wake(word, (int)count);
    else if (collective_futex_is_shared((uintptr_t)word))
        collective_futex_wake(thread_self(), (uintptr_t)word, count, FUTEX_BITSET_MATCH_ANY, false);
    else
        request->result = true;
}

static void wake(_Atomic uint32_t *word, int count)
{
    for (;;) {
        struct request request = {.word = word, .number = (uint32_t)count};
        entry_run(wake_inside, &request);
        if (!request.result)
            return;
        if (!is_anchored(word))
            break;
        (void)*(volatile uint32_t *)word;
    }
    call_futex(word, FUTEX_WAKE_PRIVATE, (uint32_t)count);
}

static void offer_inside(void *argument)
{
    const struct request *request = argument;
    thread_self()->offer = (struct thread_offer){(unsigned)request->number, (uintptr_t)request->source};
}

static void offer(unsigned node, const void *address)
{
    entry_run(offer_inside, &(struct request){.number = node, .source = address});
}

static void phase_inside(void *argument)
{
    coherence_begin_phase(((const struct request *)argument)->number);
}

static void phase(uint64_t key)
{
    entry_run(phase_inside, &(struct request){.number = key});
}

struct hint {
    uintptr_t first, last;
    enum coherence_right right;
};

static void hint_inside(void *argument)
{
    struct hint hint = *(const struct hint *)argument;
    if (hint.right == COHERENCE_NONE)
        coherence_release(hint.first, hint.last);
    else
        space_prefetch(hint.first, hint.last, hint.right);
}

static void prefetch(uintptr_t first, uintptr_t last, bool to_write)
{
    entry_run(hint_inside, &(struct hint){first, last, to_write ? COHERENCE_WRITE : COHERENCE_READ});
}

static void release(uintptr_t first, uintptr_t last)
{
    entry_run(hint_inside, &(struct hint){first, last, COHERENCE_NONE});
}

static void give_back_inside(void *unused)
{
    (void)unused;
    coherence_give_back();
}

static void give_back(void)
{
    entry_run(give_back_inside, NULL);
}

static void thread_faults(uint64_t *count, uint64_t *ns)
{
    const struct coherence_thread *thread = &thread_self()->dsm;
    *count = thread->faults;
    *ns = thread->fault_ns;
}

/* Lock held. */
static struct job_counters own_counters(void)
{
    struct transport_link_traffic traffic = transport_link_traffic();
    struct job_counters counters = {.messages = traffic.messages,
                                    .bytes = traffic.bytes,
                                    .posts = collective_node_local_posts(),
                                    .cpu_ns = arch_raw_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    coherence_count(&counters);
    process_migrate_count(&counters);
    return counters;
}

static struct job_activity own_activity(void)
{
    struct job_counters counters = own_counters();
    struct job_activity activity = {.messages = counters.messages,
                                    .errands = counters.system_calls + counters.homecomings,
                                    .cpu_ns = counters.cpu_ns};
    transport_activity_read(&activity);
    coherence_read_activity(&activity);
    return activity;
}

union report {
    struct job_counters counters;
    struct job_activity activity;
};

_Static_assert(sizeof(union report) <= THREAD_REPLY_SIZE, "a report fits a reply");

/* Lock held. */
static union report own_report(uint32_t kind)
{
    union report report = {0};
    if (kind == TRANSPORT_COUNTERS)
        report.counters = own_counters();
    else
        report.activity = own_activity();
    return report;
}

static void on_question(const struct transport_message *message)
{
    union report report = own_report(message->kind);
    collective_rpc_reply(message, &report, sizeof report);
}

static void report_inside(void *argument)
{
    struct request request = *(const struct request *)argument;
    struct thread *thread = thread_self();
    union report report;
    if (request.number == transport_node) {
        transport_progress_lock();
        report = own_report(request.kind);
        transport_progress_unlock();
    } else {
        collective_rpc(thread, (unsigned)request.number, request.kind, &(struct collective_rpc_header){0},
                       sizeof(struct collective_rpc_header));
        memcpy(&report, thread->reply, sizeof report);
    }
    memcpy(request.target, &report, request.amount);
}

static void counters(unsigned node, struct job_counters *found)
{
    entry_run(report_inside,
              &(struct request){
                  .number = node, .target = found, .amount = sizeof *found, .kind = TRANSPORT_COUNTERS});
}

static void activity(unsigned node, struct job_activity *found)
{
    entry_run(report_inside,
              &(struct request){
                  .number = node, .target = found, .amount = sizeof *found, .kind = TRANSPORT_ACTIVITY});
}

static void enlist_inside(void *argument)
{
    struct thread *thread = thread_self();
    uint32_t number = (uint32_t)((const struct request *)argument)->number;
    if (number != JOB_NO_NUMBER || !thread->enlisted)
        thread->enlisted = number + 1;
    process_watch_begin(thread);
}

static void enlist(unsigned number)
{
    entry_run(enlist_inside, &(struct request){.number = number});
}

static void summon_inside(void *argument)
{
    process_forced_set(((const struct request *)argument)->source);
}

static void summon(const struct job_forced_migration *summonses)
{
    entry_run(summon_inside, &(struct request){.source = summonses});
}

static _Alignas(ARCH_CACHE_LINE) char scratch[JOB_SCRATCH_SIZE];

static struct job span = {.recorder = &process_trace_recorder,
                          .memory.allocate_local = anchor,
                          .migration.node = current_node,
                          .migration.move = move,
                          .migration.bind = process_affinity_bind,
                          .migration.number_cpus = process_affinity_number,
                          .messages.post = post,
                          .messages.claim = claim,
                          .messages.wait = wait,
                          .messages.wait_for = wait_for,
                          .messages.wake = wake,
                          .messages.is_oversubscribed = transport_progress_is_crowded,
                          .messages.yield = yield,
                          .messages.scratch = scratch,
                          .memory.offer = offer,
                          .memory.phase = phase,
                          .memory.prefetch = prefetch,
                          .memory.release = release,
                          .memory.give_back = give_back,
                          .metrics.thread_faults = thread_faults,
                          .metrics.counters = counters,
                          .metrics.activity = activity,
                          .migration.enlist = enlist,
                          .migration.force = summon};

void entry_job_open(void)
{
    transport_progress_handle(TRANSPORT_ACTIVITY, sizeof(struct collective_rpc_header), on_question);
    transport_progress_handle(TRANSPORT_COUNTERS, sizeof(struct collective_rpc_header), on_question);
}

void entry_job_start(const struct job_launch *job, uint64_t fault_cost_ns)
{
    span.node_count = job->node_count;
    span.domain_count = job->domain_count;
    span.domains = job->domains;
    span.crowded = job->crowded;
    span.rdma = job->transport == JOB_TRANSPORT_RDMA;
    span.page_size = coherence_page_size;
    span.fault_cost_ns = fault_cost_ns;
}

const struct job *openpop_cluster_job(void)
{
    return thread_in_job ? &span : NULL;
}
