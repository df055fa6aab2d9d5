#include "cluster/span.h"

#include "cluster/affinity.h"
#include "cluster/anchor.h"
#include "cluster/call.h"
#include "cluster/futex.h"
#include "cluster/join.h"
#include "cluster/move.h"
#include "cluster/trace.h"
#include "net/activity.h"
#include "os/cpu.h"

#include <string.h>

/* A call's arguments and result. It lies on the program's stack, so it is read and written without the lock.
 */
struct request {
    void *target;
    const void *source;
    _Atomic uint32_t *word;
    uint64_t number, amount, result;
    enum net_kind kind;
    bool summoned; /* to node `number` */
};

static void anchor_inside(void *argument)
{
    struct request *request = argument;
    request->target = cluster_anchor_allocate(cluster_self(), (unsigned)request->number, request->amount);
}

static void *anchor(unsigned node, size_t size)
{
    struct request request = {.number = node, .amount = size};
    cluster_thread_enter(anchor_inside, &request);
    return request.target;
}

static void move(unsigned node)
{
    os_trap(OS_TRAP_NUMBER, node, 0, 0);
}

static unsigned current_node(void)
{
    /* The signals that kept it at home may have ceased. */
    if (net_node == 0 && cluster_self()->haste.staying && cluster_self()->seat != 0)
        move(cluster_self()->seat);
    return *(volatile unsigned *)&net_node;
}

static void post_inside(void *argument)
{
    const struct request *request = argument;
    struct cluster_thread *thread = cluster_self();
    cluster_anchor_post(thread, request->target, request->source, request->amount, request->word);
    dsm_let_go(&thread->dsm);
}

static void post(void *to, const void *from, size_t size, _Atomic uint32_t *event)
{
    /* `from` may be anchored, and a thread cannot move once it is on the private stack. */
    uint64_t words[SPAN_MAX_POST / sizeof(uint64_t)];
    for (size_t i = 0; i < size / sizeof *words && i < sizeof words / sizeof *words; i++)
        words[i] = ((const volatile uint64_t *)from)[i];
    cluster_thread_enter(post_inside,
                         &(struct request){.target = to, .source = words, .amount = size, .word = event});
}

static void claim_inside(void *argument)
{
    struct request *request = argument;
    request->result = cluster_anchor_claim(cluster_self(), request->target, request->number, request->amount);
    /* A thread that does little but claim is seldom in the program's code at a tick. */
    request->number = cluster_watch_summons(cluster_self());
    request->summoned = request->number != net_node;
}

static uint64_t claim(struct span_tickets *tickets, uint64_t loop, uint64_t count)
{
    struct request request = {.target = tickets, .number = loop, .amount = count};
    cluster_thread_enter(claim_inside, &request);
    if (request.summoned)
        move((unsigned)request.number);
    return request.result;
}

static bool is_anchored(const _Atomic uint32_t *word)
{
    return cluster_anchor_node((uintptr_t)word) >= 0;
}

static bool is_anchored_here(const _Atomic uint32_t *word)
{
    return cluster_anchor_node((uintptr_t)word) == (int)net_node;
}

/* A futex on memory that is the origin's alone, such as a lock in a MAP_SHARED mapping. */
static void call_futex(_Atomic uint32_t *word, int operation, uint32_t value)
{
    os_trap(SYS_futex, (long)word, operation, value);
}

static void wait_inside(void *argument)
{
    struct request *request = argument;
    struct cluster_thread *thread = cluster_self();
    _Atomic uint32_t *word = request->word;
    uint32_t seen = (uint32_t)request->number;
    cluster_watch_rest(thread);
    if (is_anchored_here(word)) {
        dsm_let_go(&thread->dsm);
        net_hub_wait(word, seen, &(struct net_patience){.interrupted = &thread->interrupted});
    } else if (cluster_futex_is_shared((uintptr_t)word)) {
        cluster_futex_wait(thread, (uintptr_t)word, seen, FUTEX_BITSET_MATCH_ANY, (struct net_patience){0});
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
    cluster_thread_enter(wait_inside, &request);
    if (request.result)
        call_futex(word, FUTEX_WAIT_PRIVATE, seen);
}

static void wait_for_inside(void *argument)
{
    const struct request *request = argument;
    struct cluster_thread *thread = cluster_self();
    struct timespec deadline = os_raw_timespec(os_raw_now() + request->amount);
    _Atomic uint32_t *word = request->word;
    uint32_t seen = (uint32_t)request->number;
    dsm_let_go(&thread->dsm);
    if (is_anchored_here(word))
        net_hub_wait(word, seen,
                     &(struct net_patience){.interrupted = &thread->interrupted, .deadline = &deadline});
}

static void wait_for(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
    if (atomic_load_explicit(word, memory_order_relaxed) == seen)
        cluster_thread_enter(wait_for_inside, &(struct request){.word = word, .number = seen, .amount = ns});
}

static void yield_inside(void *unused)
{
    (void)unused;
    struct cluster_thread *thread = cluster_self();
    cluster_watch_rest(thread);
    dsm_let_go(&thread->dsm);
    OS_RAW(SYS_sched_yield);
}

static void yield(void)
{
    cluster_thread_enter(yield_inside, NULL);
}

static void wake_inside(void *argument)
{
    struct request *request = argument;
    _Atomic uint32_t *word = request->word;
    uint32_t count = (uint32_t)request->number;
    if (is_anchored_here(word))
        net_hub_wake(word, (int)count);
    else if (cluster_futex_is_shared((uintptr_t)word))
        cluster_futex_wake(cluster_self(), (uintptr_t)word, count, FUTEX_BITSET_MATCH_ANY, false);
    else
        request->result = true;
}

static void wake(_Atomic uint32_t *word, int count)
{
    for (;;) {
        struct request request = {.word = word, .number = (uint32_t)count};
        cluster_thread_enter(wake_inside, &request);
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
    cluster_self()->offer = (struct cluster_offer){(unsigned)request->number, (uintptr_t)request->source};
}

static void offer(unsigned node, const void *address)
{
    cluster_thread_enter(offer_inside, &(struct request){.number = node, .source = address});
}

static void phase_inside(void *argument)
{
    dsm_begin_phase(((const struct request *)argument)->number);
}

static void phase(uint64_t key)
{
    cluster_thread_enter(phase_inside, &(struct request){.number = key});
}

struct hint {
    uintptr_t first, last;
    enum dsm_right right;
};

static void hint_inside(void *argument)
{
    struct hint hint = *(const struct hint *)argument;
    if (hint.right == DSM_NONE)
        dsm_release(hint.first, hint.last);
    else
        dsm_prefetch(hint.first, hint.last, hint.right);
}

static void prefetch(uintptr_t first, uintptr_t last, bool to_write)
{
    cluster_thread_enter(hint_inside, &(struct hint){first, last, to_write ? DSM_WRITE : DSM_READ});
}

static void release(uintptr_t first, uintptr_t last)
{
    cluster_thread_enter(hint_inside, &(struct hint){first, last, DSM_NONE});
}

static void give_back_inside(void *unused)
{
    (void)unused;
    dsm_give_back();
}

static void give_back(void)
{
    cluster_thread_enter(give_back_inside, NULL);
}

static void thread_faults(uint64_t *count, uint64_t *ns)
{
    const struct dsm_thread *thread = &cluster_self()->dsm;
    *count = thread->faults;
    *ns = thread->fault_ns;
}

/* Lock held. */
static struct span_counters own_counters(void)
{
    struct net_link_traffic traffic = net_link_traffic();
    struct span_counters counters = {.messages = traffic.messages,
                                     .bytes = traffic.bytes,
                                     .posts = cluster_anchor_posts(),
                                     .cpu_ns = os_raw_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    dsm_count(&counters);
    cluster_move_count(&counters);
    return counters;
}

static struct span_activity own_activity(void)
{
    struct span_counters counters = own_counters();
    struct span_activity activity = {.messages = counters.messages,
                                     .errands = counters.system_calls + counters.homecomings,
                                     .cpu_ns = counters.cpu_ns};
    net_activity_read(&activity);
    dsm_read_activity(&activity);
    return activity;
}

union report {
    struct span_counters counters;
    struct span_activity activity;
};

_Static_assert(sizeof(union report) <= CLUSTER_REPLY_SIZE, "a report fits a reply");

/* Lock held. */
static union report own_report(uint32_t kind)
{
    union report report = {0};
    if (kind == NET_COUNTERS)
        report.counters = own_counters();
    else
        report.activity = own_activity();
    return report;
}

static void on_question(const struct net_message *message)
{
    union report report = own_report(message->kind);
    cluster_call_answer(message, &report, sizeof report);
}

static void report_inside(void *argument)
{
    struct request request = *(const struct request *)argument;
    struct cluster_thread *thread = cluster_self();
    union report report;
    if (request.number == net_node) {
        net_hub_lock();
        report = own_report(request.kind);
        net_hub_unlock();
    } else {
        cluster_call(thread, (unsigned)request.number, request.kind, &(struct cluster_asker){0},
                     sizeof(struct cluster_asker));
        memcpy(&report, thread->reply, sizeof report);
    }
    memcpy(request.target, &report, request.amount);
}

static void counters(unsigned node, struct span_counters *found)
{
    cluster_thread_enter(
        report_inside,
        &(struct request){.number = node, .target = found, .amount = sizeof *found, .kind = NET_COUNTERS});
}

static void activity(unsigned node, struct span_activity *found)
{
    cluster_thread_enter(
        report_inside,
        &(struct request){.number = node, .target = found, .amount = sizeof *found, .kind = NET_ACTIVITY});
}

static void enlist_inside(void *argument)
{
    struct cluster_thread *thread = cluster_self();
    uint32_t number = (uint32_t)((const struct request *)argument)->number;
    if (number != SPAN_NO_NUMBER || !thread->enlisted)
        thread->enlisted = number + 1;
    cluster_watch_begin(thread);
}

static void enlist(unsigned number)
{
    cluster_thread_enter(enlist_inside, &(struct request){.number = number});
}

static void summon_inside(void *argument)
{
    cluster_watch_summon(((const struct request *)argument)->source);
}

static void summon(const struct span_summons *summonses)
{
    cluster_thread_enter(summon_inside, &(struct request){.source = summonses});
}

static _Alignas(OS_CACHE_LINE) char scratch[SPAN_SCRATCH_SIZE];

static struct span span = {.recorder = &cluster_trace_recorder,
                           .anchor = anchor,
                           .node = current_node,
                           .move = move,
                           .bind = cluster_affinity_bind,
                           .number_cpus = cluster_affinity_number,
                           .post = post,
                           .claim = claim,
                           .wait = wait,
                           .wait_for = wait_for,
                           .wake = wake,
                           .is_oversubscribed = net_hub_is_crowded,
                           .yield = yield,
                           .scratch = scratch,
                           .offer = offer,
                           .phase = phase,
                           .prefetch = prefetch,
                           .release = release,
                           .give_back = give_back,
                           .thread_faults = thread_faults,
                           .counters = counters,
                           .activity = activity,
                           .enlist = enlist,
                           .summon = summon};

void cluster_span_open(void)
{
    net_hub_handle(NET_ACTIVITY, sizeof(struct cluster_asker), on_question);
    net_hub_handle(NET_COUNTERS, sizeof(struct cluster_asker), on_question);
}

void cluster_span_start(const struct net_job *job, uint64_t fault_cost_ns)
{
    span.node_count = job->node_count;
    span.domain_count = job->domain_count;
    span.domains = job->domains;
    span.crowded = job->crowded;
    span.rdma = job->transport == NET_TRANSPORT_RDMA;
    span.page_size = dsm_page_size;
    span.fault_cost_ns = fault_cost_ns;
}

const struct span *openpop_cluster_span(void)
{
    return cluster_joined ? &span : NULL;
}
