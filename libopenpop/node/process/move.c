#include "node/process/move.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/process/affinity.h"
#include "node/process/clock.h"
#include "node/process/cpu_timer.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/process/trace.h"
#include "node/process/usage.h"
#include "node/transport/progress.h"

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

static void announce(struct process_thread *thread)
{
    thread->resident = true;
    /* Pairs with the acquire in await_state. */
    atomic_store_explicit(&thread->arrived, true, memory_order_release);
    transport_progress_signal(&thread->arrival_event);
}

/* Errands lead home, where the thread must exist, and will wait for the time at which it left. */
static bool can_arrive(const struct process_migration_header *passport)
{
    if (transport_node != 0)
        return passport->slot < PROCESS_MAX_THREADS && passport->errand == PROCESS_WORK;
    const struct process_thread *thread = process_thread_find(passport->slot);
    return thread && atomic_load(&thread->tid) > 0 && passport->errand < PROCESS_MIGRATION_REASONS &&
           passport->departed <= arch_raw_now() + MOST_DRIFT_NS;
}

static void on_move(const struct transport_message *message)
{
    const struct process_migration_header *passport = message->body;
    const struct arch_state *state = (const void *)(passport + 1);
    transport_progress_require(message, can_arrive(passport) && passport->from == message->from &&
                                            passport->seat < transport_node_count &&
                                            passport->signal <= ARCH_SIGNAL_MAX &&
                                            state->vector_size <= ARCH_VECTOR_STATE_MAX &&
                                            message->size == sizeof *passport + arch_state_size(state));
    struct process_thread *thread = process_thread_open(passport->slot);
    transport_progress_require(message, !thread->resident);
    thread->passport = *passport;
    memcpy(&thread->inbox, state, arch_state_size(state));
    arrivals += passport->errand == PROCESS_WORK;
    if (passport->seat != thread->seat)
        coherence_note_move();
    if (transport_node != 0) {
        /* A twin serves one thread after another. */
        if (thread->home_tid != passport->home_tid)
            process_affinity_begin(thread);
        thread->home_tid = passport->home_tid;
        process_affinity_adopt(thread, &passport->affinity);
    }
    process_usage_admit(thread);
    announce(thread);
    if (transport_node != 0 && atomic_load(&thread->tid) == 0)
        freestanding_check(process_thread_spawn(thread, PROCESS_THREAD_FLAGS, NULL), "start a thread");
}

static void on_recall(const struct transport_message *message)
{
    struct process_thread *thread = process_thread_find(*(const uint32_t *)message->body);
    transport_progress_require(message, message->from == 0);
    if (thread && thread->resident && atomic_load(&thread->tid) > 0)
        ARCH_RAW(SYS_tkill, atomic_load(&thread->tid), PROCESS_MIGRATE_HOME_SIGNAL);
}

void process_move_open(void)
{
    transport_progress_handle(TRANSPORT_MOVE,
                              sizeof(struct process_migration_header) + offsetof(struct arch_state, vector),
                              on_move);
    transport_progress_handle(TRANSPORT_MIGRATE_HOME, sizeof(uint32_t), on_recall);
    process_affinity_open();
}

void process_move_count(struct job_counters *counters)
{
    counters->arrivals = arrivals;
    counters->system_calls = calls_sent;
    counters->homecomings = homecomings;
}

void process_move_admit(struct process_thread *child, unsigned seat)
{
    transport_progress_lock();
    child->passport = (struct process_migration_header){.seat = seat, .errand = PROCESS_WORK};
    announce(child);
    transport_progress_unlock();
}

static void recall(const struct process_thread *thread)
{
    transport_progress_lock();
    for (unsigned node = 1; node < transport_node_count; node++)
        transport_link_send(node, TRANSPORT_MIGRATE_HOME, &thread->slot, sizeof thread->slot, NULL, 0);
    transport_progress_unlock();
}

static bool signal_waits_at_home(const struct process_thread *thread)
{
    return transport_node == 0 && atomic_load_explicit(&thread->interrupted, memory_order_relaxed);
}

static void await_state(struct process_thread *thread)
{
    uint64_t recalled = 0;
    for (;;) {
        uint32_t seen = atomic_load(&thread->arrival_event);
        if (atomic_exchange_explicit(&thread->arrived, false, memory_order_acquire))
            break;
        struct transport_patience patience = {.interrupted =
                                                  transport_node == 0 ? &thread->interrupted : NULL};
        struct timespec deadline;
        if (signal_waits_at_home(thread)) {
            recalled = recalled ? recalled : arch_raw_now();
            recall(thread);
            deadline = arch_raw_timespec(arch_raw_now() + RECALL_PERIOD_NS);
            patience = (struct transport_patience){.deadline = &deadline};
        }
        transport_progress_await(&thread->arrival_event, seen, &patience);
    }
    /* The signal came before it had been away for twice as long as it took to fetch. */
    if (signal_waits_at_home(thread))
        thread->haste.overtaken |=
            !recalled || recalled - thread->haste.left < 2 * (arch_raw_now() - recalled);
}

static void arrive(struct process_thread *thread, struct arch_context *context)
{
    await_state(thread);
    const struct process_migration_header *passport = &thread->passport;
    if (!arch_context_load(context, &thread->inbox))
        freestanding_fatal(
            "a thread cannot move from node %u to node %u: they keep different vector registers",
            passport->from, transport_node);
    if (thread->thread_pointer != thread->inbox.thread_pointer)
        arch_set_thread_pointer(thread->thread_pointer = thread->inbox.thread_pointer);
    process_usage_arrive(thread);
    process_clock_reach(passport->departed);
    thread->seat = passport->seat;
    if (process_traced)
        process_trace_arrival(thread);
    /* It has come to stay, and short slices would only make it switch with its neighbours more often. */
    if (thread->prompt && thread->seat == 0)
        transport_progress_be_prompt(thread->prompt = false);
    thread->enlisted = (uint32_t)passport->enlisted;
    process_watch_begin(thread);
    thread->dsm.faults = passport->faults;
    thread->dsm.fault_ns = passport->fault_ns;
    if (passport->errand == PROCESS_FAULT)
        process_signal_expect_fault(thread, context, (int)passport->signal, passport->from);
    if (transport_node == 0 && (passport->errand != PROCESS_CALL || thread->seat == 0))
        process_robust_resume(thread);
}

static void depart(struct process_thread *thread, const struct arch_context *context, unsigned node,
                   enum process_migration_reason errand, int signal)
{
    if (transport_node == 0) {
        process_cpu_timer_start();
        process_robust_depart(thread);
    }
    struct process_migration_header passport = {.slot = thread->slot,
                                                .seat = thread->seat,
                                                .errand = errand,
                                                .signal = (uint32_t)signal,
                                                .from = transport_node,
                                                .home_tid = thread->home_tid,
                                                .faults = thread->dsm.faults,
                                                .fault_ns = thread->dsm.fault_ns,
                                                .enlisted = thread->enlisted,
                                                .departed = process_clock_now()};
    thread->haste.left = passport.departed;
    thread->haste.travelled = true;
    thread->haste.staying = false;
    if (process_traced)
        passport.course = *process_trace_departure(thread, context, node, errand);
    arch_context_save(context, &thread->outbox);
    thread->outbox.thread_pointer = thread->thread_pointer;
    coherence_let_go(&thread->dsm);
    process_watch_rest(thread);
    transport_progress_lock();
    thread->resident = false;
    passport.affinity = thread->affinity;
    process_usage_depart(thread, &passport);
    calls_sent += errand == PROCESS_CALL;
    homecomings += errand == PROCESS_FAULT;
    transport_link_send(node, TRANSPORT_MOVE, &passport, sizeof passport, &thread->outbox,
                        arch_state_size(&thread->outbox));
    transport_progress_unlock();

    /* Its errands at home must not queue behind the threads that work there. */
    if (transport_node == 0 && !thread->prompt)
        transport_progress_be_prompt(thread->prompt = true);
}

/* The signal that a thread was recalled for may have been taken on an errand in between. */
static bool came_for_nothing(const struct process_thread *thread)
{
    return thread->passport.errand == PROCESS_SIGNAL && !signal_waits_at_home(thread) &&
           thread->seat != transport_node;
}

void process_move(struct process_thread *thread, struct arch_context *context, unsigned node,
                  enum process_migration_reason errand, int signal)
{
    depart(thread, context, node, errand, signal);
    for (arrive(thread, context); came_for_nothing(thread); arrive(thread, context))
        depart(thread, context, thread->seat, PROCESS_WORK, 0);
}

/* Signals that come faster than it travels would leave the thread no time for its own code. */
static void judge_handler(struct process_thread *thread, uint64_t now)
{
    struct process_haste *haste = &thread->haste;
    if (haste->travelled) {
        haste->count = haste->overtaken || signal_waits_at_home(thread) ? haste->count + 1 : 0;
        if (haste->count >= HASTY_TRIPS)
            haste->stay_until = now + BASE_MIN(STAY_FACTOR * (now - haste->handled), LONGEST_STAY_NS);
    }
    haste->travelled = haste->overtaken = false;
    haste->handled = now;
}

void process_move_back(struct process_thread *thread, struct arch_context *context, bool from_handler)
{
    if (from_handler)
        judge_handler(thread, arch_raw_now());
    thread->haste.staying = thread->haste.count >= HASTY_TRIPS && arch_raw_now() < thread->haste.stay_until;
    /* With a signal waiting, the return from its handler takes the thread back. */
    if (!thread->haste.staying && !atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        process_move(thread, context, thread->seat, PROCESS_WORK, 0);
}

void process_move_begin(struct process_thread *thread, struct arch_context *context)
{
    arrive(thread, context);
}
