#include "cluster/move.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/affinity.h"
#include "cluster/clock.h"
#include "cluster/cpu_timer.h"
#include "cluster/robust.h"
#include "cluster/signal.h"
#include "cluster/trace.h"
#include "cluster/usage.h"
#include "net/hub.h"

#include <sched.h>
#include <string.h>

/* A recall misses a thread that is between two other nodes, so it is repeated. */
#define RECALL_PERIOD_NS 10000000
/* Far more than two clocks part by between two checks. */
#define MOST_DRIFT_NS UINT64_C(2000000000)

/* After so many trips in a row that a signal has overtaken, a thread stays at home for a multiple of the
 * last. */
#define HASTY_TRIPS 3
#define STAY_FACTOR 8
#define LONGEST_STAY_NS 100000000

static uint64_t arrivals, calls_sent, homecomings;

static void announce(struct cluster_thread *thread)
{
    thread->resident = true;
    /* Pairs with the acquire in await_state. */
    atomic_store_explicit(&thread->arrived, true, memory_order_release);
    net_hub_signal(&thread->arrival_event);
}

/* Errands lead home, where the thread must exist, and will wait for the time at which it left. */
static bool can_arrive(const struct cluster_passport *passport)
{
    if (net_node != 0)
        return passport->slot < CLUSTER_MAX_THREADS && passport->errand == CLUSTER_WORK;
    const struct cluster_thread *thread = cluster_thread_find(passport->slot);
    return thread && atomic_load(&thread->tid) > 0 && passport->errand < CLUSTER_ERRANDS &&
           passport->departed <= os_raw_now() + MOST_DRIFT_NS;
}

static void on_move(const struct net_message *message)
{
    const struct cluster_passport *passport = message->body;
    const struct os_state *state = (const void *)(passport + 1);
    net_hub_require(message, can_arrive(passport) && passport->from == message->from &&
                                 passport->seat < net_node_count && passport->signal <= OS_SIGNAL_MAX &&
                                 state->vector_size <= OS_VECTOR_STATE_MAX &&
                                 message->size == sizeof *passport + os_state_size(state));
    struct cluster_thread *thread = cluster_thread_open(passport->slot);
    net_hub_require(message, !thread->resident);
    thread->passport = *passport;
    memcpy(&thread->inbox, state, os_state_size(state));
    arrivals += passport->errand == CLUSTER_WORK;
    if (passport->seat != thread->seat)
        dsm_note_move();
    if (net_node != 0) {
        /* A twin serves one thread after another. */
        if (thread->home_tid != passport->home_tid)
            cluster_affinity_begin(thread);
        thread->home_tid = passport->home_tid;
        cluster_affinity_adopt(thread, &passport->affinity);
    }
    cluster_usage_admit(thread);
    announce(thread);
    if (net_node != 0 && atomic_load(&thread->tid) == 0)
        base_bare_check(cluster_thread_spawn(thread, CLUSTER_THREAD_FLAGS, NULL), "start a thread");
}

static void on_recall(const struct net_message *message)
{
    struct cluster_thread *thread = cluster_thread_find(*(const uint32_t *)message->body);
    net_hub_require(message, message->from == 0);
    if (thread && thread->resident && atomic_load(&thread->tid) > 0)
        OS_RAW(SYS_tkill, atomic_load(&thread->tid), CLUSTER_RECALL_SIGNAL);
}

void cluster_move_open(void)
{
    net_hub_handle(NET_MOVE, sizeof(struct cluster_passport) + offsetof(struct os_state, vector), on_move);
    net_hub_handle(NET_RECALL, sizeof(uint32_t), on_recall);
    cluster_affinity_open();
}

void cluster_move_count(struct span_counters *counters)
{
    counters->arrivals = arrivals;
    counters->system_calls = calls_sent;
    counters->homecomings = homecomings;
}

void cluster_move_admit(struct cluster_thread *child, unsigned seat)
{
    net_hub_lock();
    child->passport = (struct cluster_passport){.seat = seat, .errand = CLUSTER_WORK};
    announce(child);
    net_hub_unlock();
}

static void recall(const struct cluster_thread *thread)
{
    net_hub_lock();
    for (unsigned node = 1; node < net_node_count; node++)
        net_link_send(node, NET_RECALL, &thread->slot, sizeof thread->slot, NULL, 0);
    net_hub_unlock();
}

static bool signal_waits_at_home(const struct cluster_thread *thread)
{
    return net_node == 0 && atomic_load_explicit(&thread->interrupted, memory_order_relaxed);
}

static void await_state(struct cluster_thread *thread)
{
    uint64_t recalled = 0;
    for (;;) {
        uint32_t seen = atomic_load(&thread->arrival_event);
        if (atomic_exchange_explicit(&thread->arrived, false, memory_order_acquire))
            break;
        struct net_patience patience = {.interrupted = net_node == 0 ? &thread->interrupted : NULL};
        struct timespec deadline;
        if (signal_waits_at_home(thread)) {
            recalled = recalled ? recalled : os_raw_now();
            recall(thread);
            deadline = os_raw_timespec(os_raw_now() + RECALL_PERIOD_NS);
            patience = (struct net_patience){.deadline = &deadline};
        }
        net_hub_await(&thread->arrival_event, seen, &patience);
    }
    /* The signal came before it had been away for twice as long as it took to fetch. */
    if (signal_waits_at_home(thread))
        thread->haste.overtaken |= !recalled || recalled - thread->haste.left < 2 * (os_raw_now() - recalled);
}

static void arrive(struct cluster_thread *thread, struct os_context *context)
{
    await_state(thread);
    const struct cluster_passport *passport = &thread->passport;
    if (!os_context_load(context, &thread->inbox))
        base_bare_fatal("a thread cannot move from node %u to node %u: they keep different vector registers",
                        passport->from, net_node);
    if (thread->thread_pointer != thread->inbox.thread_pointer)
        os_set_thread_pointer(thread->thread_pointer = thread->inbox.thread_pointer);
    cluster_usage_arrive(thread);
    cluster_clock_reach(passport->departed);
    thread->seat = passport->seat;
    if (cluster_traced)
        cluster_trace_arrival(thread);
    /* It has come to stay, and short slices would only make it switch with its neighbours more often. */
    if (thread->prompt && thread->seat == 0)
        net_hub_be_prompt(thread->prompt = false);
    thread->enlisted = (uint32_t)passport->enlisted;
    cluster_watch_begin(thread);
    thread->dsm.faults = passport->faults;
    thread->dsm.fault_ns = passport->fault_ns;
    if (passport->errand == CLUSTER_FAULT)
        cluster_signal_expect_fault(thread, context, (int)passport->signal, passport->from);
    if (net_node == 0 && (passport->errand != CLUSTER_CALL || thread->seat == 0))
        cluster_robust_resume(thread);
}

static void depart(struct cluster_thread *thread, const struct os_context *context, unsigned node,
                   enum cluster_errand errand, int signal)
{
    if (net_node == 0) {
        cluster_cpu_timer_start();
        cluster_robust_depart(thread);
    }
    struct cluster_passport passport = {.slot = thread->slot,
                                        .seat = thread->seat,
                                        .errand = errand,
                                        .signal = (uint32_t)signal,
                                        .from = net_node,
                                        .home_tid = thread->home_tid,
                                        .faults = thread->dsm.faults,
                                        .fault_ns = thread->dsm.fault_ns,
                                        .enlisted = thread->enlisted,
                                        .departed = cluster_clock_now()};
    thread->haste.left = passport.departed;
    thread->haste.travelled = true;
    thread->haste.staying = false;
    if (cluster_traced)
        passport.course = *cluster_trace_departure(thread, context, node, errand);
    os_context_save(context, &thread->outbox);
    thread->outbox.thread_pointer = thread->thread_pointer;
    dsm_let_go(&thread->dsm);
    cluster_watch_rest(thread);
    net_hub_lock();
    thread->resident = false;
    passport.affinity = thread->affinity;
    cluster_usage_depart(thread, &passport);
    calls_sent += errand == CLUSTER_CALL;
    homecomings += errand == CLUSTER_FAULT;
    net_link_send(node, NET_MOVE, &passport, sizeof passport, &thread->outbox,
                  os_state_size(&thread->outbox));
    net_hub_unlock();

    /* Its errands at home must not queue behind the threads that work there. */
    if (net_node == 0 && !thread->prompt)
        net_hub_be_prompt(thread->prompt = true);
}

/* The signal that a thread was recalled for may have been taken on an errand in between. */
static bool came_for_nothing(const struct cluster_thread *thread)
{
    return thread->passport.errand == CLUSTER_SIGNAL && !signal_waits_at_home(thread) &&
           thread->seat != net_node;
}

void cluster_move(struct cluster_thread *thread, struct os_context *context, unsigned node,
                  enum cluster_errand errand, int signal)
{
    depart(thread, context, node, errand, signal);
    for (arrive(thread, context); came_for_nothing(thread); arrive(thread, context))
        depart(thread, context, thread->seat, CLUSTER_WORK, 0);
}

/* Signals that come faster than it travels would leave the thread no time for its own code. */
static void judge_handler(struct cluster_thread *thread, uint64_t now)
{
    struct cluster_haste *haste = &thread->haste;
    if (haste->travelled) {
        haste->count = haste->overtaken || signal_waits_at_home(thread) ? haste->count + 1 : 0;
        if (haste->count >= HASTY_TRIPS)
            haste->stay_until = now + BASE_MIN(STAY_FACTOR * (now - haste->handled), LONGEST_STAY_NS);
    }
    haste->travelled = haste->overtaken = false;
    haste->handled = now;
}

void cluster_move_back(struct cluster_thread *thread, struct os_context *context, bool from_handler)
{
    if (from_handler)
        judge_handler(thread, os_raw_now());
    thread->haste.staying = thread->haste.count >= HASTY_TRIPS && os_raw_now() < thread->haste.stay_until;
    /* With a signal waiting, the return from its handler takes the thread back. */
    if (!thread->haste.staying && !atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        cluster_move(thread, context, thread->seat, CLUSTER_WORK, 0);
}

void cluster_move_begin(struct cluster_thread *thread, struct os_context *context)
{
    arrive(thread, context);
}
