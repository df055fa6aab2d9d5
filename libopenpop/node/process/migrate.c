#include "node/process/migrate.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/process/affinity.h"
#include "node/process/clock.h"
#include "node/process/cpu_timer.h"
#include "node/process/forced.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/process/spawn.h"
#include "node/process/spin.h"
#include "node/process/usage.h"
#include "node/trace/recorder.h"
#include "node/transport/progress.h"

#include <sched.h>
#include <string.h>

/* A request to migrate home misses a thread that is between two other nodes, so it is repeated. */
#define RETRY_PERIOD_NS 10000000
/* Far more than two nodes' clocks drift apart between two checks. */
#define MOST_DRIFT_NS UINT64_C(2000000000)

/* After so many trips in a row that a signal has cut short, a thread stays at home for a multiple of the time
 * that the last one took. */
#define STORM_TRIPS 3
#define STAY_FACTOR 8
#define LONGEST_STAY_NS 100000000

static uint64_t arrivals, calls_sent, homecomings;

static void announce(struct thread *thread)
{
    thread->resident = true;
    /* Pairs with the acquire in await_state. */
    atomic_store_explicit(&thread->arrived, true, memory_order_release);
    transport_progress_signal(&thread->arrival_event);
}

/* The origin requires that the thread exists. It will wait until its clock shows the time of departure. */
static bool can_arrive(const struct thread_migration_header *header)
{
    if (transport_node != 0)
        return header->slot < THREAD_MAX_SLOTS && header->reason == THREAD_FOR_WORK;
    const struct thread *thread = thread_find(header->slot);
    return thread && atomic_load(&thread->tid) > 0 && header->reason < THREAD_MIGRATION_REASONS &&
           header->departed <= arch_now_ns() + MOST_DRIFT_NS;
}

static void on_move(const struct transport_message *message)
{
    const struct thread_migration_header *header = message->body;
    const struct arch_state *state = (const void *)(header + 1);
    transport_progress_require(message, can_arrive(header) && header->from == message->from &&
                                            header->assigned_node < transport_node_count &&
                                            header->signal <= ARCH_SIGNAL_MAX &&
                                            state->vector_size <= ARCH_VECTOR_STATE_MAX &&
                                            message->size == sizeof *header + arch_state_size(state));
    struct thread *thread = thread_open(header->slot);
    transport_progress_require(message, !thread->resident);
    thread->migration = *header;
    memcpy(&thread->inbox, state, arch_state_size(state));
    arrivals += header->reason == THREAD_FOR_WORK;
    if (header->assigned_node != thread->assigned_node)
        coherence_note_move();
    if (transport_node != 0) {
        /* The slot may have passed to another of the program's threads. */
        if (thread->home_tid != header->home_tid)
            process_affinity_begin(thread);
        thread->home_tid = header->home_tid;
        process_affinity_adopt(thread, &header->affinity);
    }
    process_usage_admit(thread);
    announce(thread);
    if (transport_node != 0 && atomic_load(&thread->tid) == 0)
        freestanding_check(process_spawn(thread, THREAD_CLONE_FLAGS, NULL), "start a thread");
}

static void on_migrate_home(const struct transport_message *message)
{
    struct thread *thread = thread_find(*(const uint32_t *)message->body);
    transport_progress_require(message, message->from == 0);
    if (thread && thread->resident && atomic_load(&thread->tid) > 0)
        ARCH_SYSCALL(SYS_tkill, atomic_load(&thread->tid), PROCESS_MIGRATE_HOME_SIGNAL);
}

void process_migrate_open(void)
{
    transport_progress_handle(TRANSPORT_MOVE,
                              sizeof(struct thread_migration_header) + offsetof(struct arch_state, vector),
                              on_move);
    transport_progress_handle(TRANSPORT_MIGRATE_HOME, sizeof(uint32_t), on_migrate_home);
}

void process_migrate_count(struct job_counters *counters)
{
    counters->arrivals = arrivals;
    counters->system_calls = calls_sent;
    counters->homecomings = homecomings;
}

void process_migrate_admit(struct thread *child, unsigned assigned_node)
{
    transport_progress_lock();
    child->migration =
        (struct thread_migration_header){.assigned_node = assigned_node, .reason = THREAD_FOR_WORK};
    announce(child);
    transport_progress_unlock();
}

static void request_migrate_home(const struct thread *thread)
{
    transport_progress_lock();
    for (unsigned node = 1; node < transport_node_count; node++)
        transport_link_send(node, TRANSPORT_MIGRATE_HOME, &thread->slot, sizeof thread->slot, NULL, 0);
    transport_progress_unlock();
}

static bool signal_waits_at_home(const struct thread *thread)
{
    return transport_node == 0 && atomic_load_explicit(&thread->interrupted, memory_order_relaxed);
}

static void await_state(struct thread *thread)
{
    uint64_t requested = 0;
    for (;;) {
        uint32_t seen = atomic_load(&thread->arrival_event);
        if (atomic_exchange_explicit(&thread->arrived, false, memory_order_acquire))
            break;
        struct transport_wait_limits patience = {.interrupted =
                                                     transport_node == 0 ? &thread->interrupted : NULL};
        struct timespec deadline;
        if (signal_waits_at_home(thread)) {
            requested = requested ? requested : arch_now_ns();
            request_migrate_home(thread);
            deadline = arch_timespec(arch_now_ns() + RETRY_PERIOD_NS);
            patience = (struct transport_wait_limits){.deadline = &deadline};
        }
        transport_progress_await(&thread->arrival_event, seen, &patience);
    }
    /* The signal cut the trip short if the thread had been away for less than twice the time that it took to
     * come home. */
    if (signal_waits_at_home(thread))
        thread->storm.overtaken |=
            !requested || requested - thread->storm.left < 2 * (arch_now_ns() - requested);
}

static void arrive(struct thread *thread, struct arch_context *context)
{
    await_state(thread);
    const struct thread_migration_header *header = &thread->migration;
    if (!arch_context_load(context, &thread->inbox))
        freestanding_fatal(
            "a thread cannot move from node %u to node %u: they keep different vector registers",
            header->from, transport_node);
    if (thread->thread_pointer != thread->inbox.thread_pointer)
        arch_set_thread_pointer(thread->thread_pointer = thread->inbox.thread_pointer);
    process_usage_arrive(thread);
    process_clock_reach(header->departed);
    thread->assigned_node = header->assigned_node;
    if (trace_is_enabled)
        trace_note_arrival(thread);
    /* The thread will work here now, and short time slices would only cause more context switches. */
    if (thread->prompt && thread->assigned_node == 0)
        transport_progress_use_short_slice(thread->prompt = false);
    thread->team_number = (uint32_t)header->team_number;
    process_forced_arrive(thread);
    process_spin_start(thread);
    thread->coherence.faults = header->faults;
    thread->coherence.fault_ns = header->fault_ns;
    if (header->reason == THREAD_FOR_FAULT)
        process_signal_expect_fault(thread, context, (int)header->signal, header->from);
    /* A thread that came for a system call will run none of the program's code, unless it stays. */
    if (transport_node == 0 && (header->reason != THREAD_FOR_CALL || thread->assigned_node == 0))
        process_robust_resume(thread);
}

static void depart(struct thread *thread, const struct arch_context *context, unsigned node,
                   enum thread_migration_reason reason, int signal)
{
    if (transport_node == 0) {
        process_cpu_timer_start();
        process_robust_depart(thread);
    }
    struct thread_migration_header header = {.slot = thread->slot,
                                             .assigned_node = thread->assigned_node,
                                             .reason = reason,
                                             .signal = (uint32_t)signal,
                                             .from = transport_node,
                                             .home_tid = thread->home_tid,
                                             .faults = thread->coherence.faults,
                                             .fault_ns = thread->coherence.fault_ns,
                                             .team_number = thread->team_number,
                                             .departed = process_clock_now()};
    thread->storm.left = header.departed;
    thread->storm.travelled = true;
    thread->storm.staying = false;
    if (trace_is_enabled)
        header.timing = *trace_note_departure(thread, context, node, reason);
    arch_context_save(context, &thread->outbox);
    thread->outbox.thread_pointer = thread->thread_pointer;
    coherence_release_holds(&thread->coherence);
    spin_detector_pause(&thread->spin);
    transport_progress_lock();
    thread->resident = false;
    header.affinity = thread->affinity;
    process_usage_depart(thread, &header);
    calls_sent += reason == THREAD_FOR_CALL;
    homecomings += reason == THREAD_FOR_FAULT;
    transport_link_send(node, TRANSPORT_MOVE, &header, sizeof header, &thread->outbox,
                        arch_state_size(&thread->outbox));
    transport_progress_unlock();

    /* Its system calls must not queue behind the threads that work at the origin. */
    if (transport_node == 0 && !thread->prompt)
        transport_progress_use_short_slice(thread->prompt = true);
}

/* The thread may have taken the signal already, when it came home for a system call. */
static bool signal_is_gone(const struct thread *thread)
{
    return thread->migration.reason == THREAD_FOR_SIGNAL && !signal_waits_at_home(thread) &&
           thread->assigned_node != transport_node;
}

void process_migrate(struct thread *thread, struct arch_context *context, unsigned node,
                     enum thread_migration_reason reason, int signal)
{
    depart(thread, context, node, reason, signal);
    for (arrive(thread, context); signal_is_gone(thread); arrive(thread, context))
        depart(thread, context, thread->assigned_node, THREAD_FOR_WORK, 0);
}

/* Signals that come faster than the thread migrates would leave it no time for its own code. */
static void detect_storm(struct thread *thread, uint64_t now)
{
    struct thread_storm *storm = &thread->storm;
    if (storm->travelled) {
        storm->count = storm->overtaken || signal_waits_at_home(thread) ? storm->count + 1 : 0;
        if (storm->count >= STORM_TRIPS)
            storm->stay_until = now + BASE_MIN(STAY_FACTOR * (now - storm->handled), LONGEST_STAY_NS);
    }
    storm->travelled = storm->overtaken = false;
    storm->handled = now;
}

void process_migrate_back(struct thread *thread, struct arch_context *context, bool from_handler)
{
    if (from_handler)
        detect_storm(thread, arch_now_ns());
    thread->storm.staying = thread->storm.count >= STORM_TRIPS && arch_now_ns() < thread->storm.stay_until;
    /* If a signal is pending, the thread goes back when its handler returns. */
    if (!thread->storm.staying && !atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        process_migrate(thread, context, thread->assigned_node, THREAD_FOR_WORK, 0);
    else if (transport_node == 0)
        process_robust_resume(thread);
}

void process_migrate_begin(struct thread *thread, struct arch_context *context)
{
    arrive(thread, context);
}
