#include "node/process/usage.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/thread/uaccess.h"
#include "node/transport/progress.h"

#include <sys/resource.h>
#include <sys/times.h>

enum {
    NS_PER_TICK = THREAD_NS_PER_SECOND / 100,
    /* A poll stays fresh for so many times as long as it took, within these bounds. */
    FRESH_FACTOR = 10,
    LEAST_FRESH_NS = 1000000,
    MOST_FRESH_NS = 10000000,
    /* A CPU clock's id is the complement of a process or thread id, above these bits. */
    CLOCK_BITS = 3,
    CLOCK_OF_THREAD = 4,
    CLOCK_OF_RUN_TIME = 2,
    CLOCK_OF_DEVICE = 3
};

/* The origin asks with an empty report. A node replies with one or more. */
struct report {
    uint64_t last; /* report of this reply */
    struct entry {
        uint32_t slot;
        int32_t home_tid;
        uint64_t away_ns;
    } entries[64];
};

/* At the origin, written under the lock. */
static _Atomic uint64_t total_away_ns;
static _Atomic unsigned threads_away;
static struct job_nodes awaited;
static _Atomic uint32_t answered;

static struct freestanding_lock asking;
/* In cycles, which are read without a system call. */
static _Atomic uint64_t asked_at, fresh_for;

static clockid_t clock_of(int32_t id, unsigned kind)
{
    return (clockid_t)(~(uint32_t)id << CLOCK_BITS | kind);
}

/* ---- Counting ---- */

static uint64_t away_ns_here(const struct thread *proxy)
{
    return proxy->usage.offset +
           arch_clock_ns(clock_of(atomic_load(&proxy->tid), CLOCK_OF_THREAD | CLOCK_OF_RUN_TIME));
}

static void credit(struct thread *thread, uint64_t away_ns)
{
    if (away_ns <= thread->usage.away_ns)
        return;
    total_away_ns += away_ns - thread->usage.away_ns;
    thread->usage.away_ns = away_ns;
}

void process_usage_depart(struct thread *thread, struct thread_migration_header *header)
{
    if (transport_node == 0) {
        threads_away++;
        /* The clock at home still runs a little while the thread is away. A timer on it would reveal that, so
         * the clock must then be read at home. */
        header->home_ns = thread->usage.timed ? 0 : arch_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        header->away_ns = thread->usage.away_ns;
    } else {
        thread->usage.counting = false;
        header->home_ns = thread->migration.home_ns;
        header->away_ns = away_ns_here(thread);
    }
}

void process_usage_admit(struct thread *thread)
{
    if (transport_node == 0) {
        credit(thread, thread->migration.away_ns);
        threads_away--;
    }
}

/* The time that the proxy thread spent waiting for the thread does not count. */
void process_usage_arrive(struct thread *thread)
{
    if (transport_node != 0) {
        thread->usage.offset = thread->migration.away_ns - arch_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        thread->usage.counting = true;
    }
}

uint64_t process_usage_own_ns(const struct thread *thread)
{
    return thread->migration.home_ns ? thread->migration.home_ns + away_ns_here(thread) : 0;
}

static void send_report(unsigned node, const struct report *report, size_t count)
{
    transport_link_send(node, TRANSPORT_USAGE, report,
                        offsetof(struct report, entries) + count * sizeof(struct entry), NULL, 0);
}

static void report_proxies(void)
{
    struct report report = {0};
    size_t count = 0;
    for (uint32_t slot = 0; slot < thread_slot_count(); slot++) {
        const struct thread *proxy = thread_find(slot);
        if (proxy && proxy->usage.counting)
            report.entries[count++] = (struct entry){slot, proxy->home_tid, away_ns_here(proxy)};
        if (count == BASE_COUNT(report.entries)) {
            send_report(0, &report, count);
            count = 0;
        }
    }
    report.last = true;
    send_report(0, &report, count);
}

static void on_usage(const struct transport_message *message)
{
    const struct report *report = message->body;
    bool is_awaited = job_nodes_has(&awaited, message->from);
    transport_progress_require(message, transport_node == 0
                                            ? message->size <= sizeof *report && (!report->last || is_awaited)
                                            : message->from == 0);
    if (transport_node != 0) {
        report_proxies();
        return;
    }
    for (size_t i = 0; i < (message->size - offsetof(struct report, entries)) / sizeof(struct entry); i++) {
        struct thread *thread = thread_find(report->entries[i].slot);
        if (thread && atomic_load(&thread->tid) == report->entries[i].home_tid)
            credit(thread, report->entries[i].away_ns);
    }
    if (!report->last)
        return;
    job_nodes_remove(&awaited, message->from);
    if (job_nodes_is_empty(&awaited))
        transport_progress_signal(&answered);
}

void process_usage_open(void)
{
    transport_progress_handle(TRANSPORT_USAGE, offsetof(struct report, entries), on_usage);
}

static void ask_nodes(void)
{
    uint64_t began = arch_now_ns(), began_cycles = arch_cycle_count();
    transport_progress_lock();
    uint32_t seen = atomic_load(&answered);
    for (unsigned node = 1; node < transport_node_count; node++) {
        job_nodes_add(&awaited, node);
        send_report(node, &(struct report){0}, 0);
    }
    transport_progress_unlock();
    transport_progress_await_signal(&answered, seen);
    uint64_t cycles = arch_cycle_count() - began_cycles, ns = arch_now_ns() - began + 1;
    fresh_for = BASE_MIN(BASE_MAX(ns * FRESH_FACTOR, LEAST_FRESH_NS), MOST_FRESH_NS) * cycles / ns;
    asked_at = began_cycles;
}

static bool is_stale(void)
{
    uint64_t asked = asked_at;
    return arch_cycle_count() - asked > fresh_for;
}

uint64_t process_usage_away_ns(const struct thread *thread)
{
    if ((thread ? !thread->resident : threads_away > 0) && is_stale()) {
        freestanding_lock(&asking);
        if (is_stale())
            ask_nodes();
        freestanding_unlock(&asking);
    }
    return thread ? thread->usage.away_ns : total_away_ns;
}

/* ---- System calls ---- */

bool process_usage_find_clock(const struct thread *caller, clockid_t id, struct process_cpu_clock *clock)
{
    if (id == CLOCK_PROCESS_CPUTIME_ID || id == CLOCK_THREAD_CPUTIME_ID)
        id = clock_of(0, CLOCK_OF_RUN_TIME | (id == CLOCK_THREAD_CPUTIME_ID ? CLOCK_OF_THREAD : 0));
    if (id >= 0 || (id & CLOCK_OF_DEVICE) == CLOCK_OF_DEVICE || caller->is_vfork_child)
        return false;
    int32_t owner = ~id >> CLOCK_BITS;
    *clock = (struct process_cpu_clock){.id = id};
    if (!(id & CLOCK_OF_THREAD))
        return owner == 0 || owner == ARCH_SYSCALL(SYS_getpid);
    clock->id = clock_of(owner ? owner : caller->home_tid, id & (CLOCK_OF_THREAD | CLOCK_OF_DEVICE));
    clock->thread = thread_with_id(caller, owner);
    return clock->thread;
}

static long get_times(long to)
{
    struct tms ticks = {0};
    uint64_t ns = process_usage_away_ns(NULL);
    long result = ARCH_SYSCALL(SYS_times, &ticks);
    ticks.tms_utime += (clock_t)(ns / NS_PER_TICK);
    return thread_put_user(to, &ticks, sizeof ticks) ? -EFAULT : result;
}

static long get_clock(const struct process_cpu_clock *clock, long to)
{
    struct timespec time = {0};
    uint64_t ns = process_usage_away_ns(clock->thread);
    long result = ARCH_SYSCALL(SYS_clock_gettime, clock->id, &time);
    time = arch_timespec(ns + thread_time_ns(time));
    return result ? result : thread_put_user(to, &time, sizeof time);
}

static long get_usage(const struct thread *thread, int who, long to)
{
    struct rusage usage = {0};
    uint64_t ns = process_usage_away_ns(who == RUSAGE_THREAD ? thread : NULL);
    long result = ARCH_SYSCALL(SYS_getrusage, who, &usage);
    struct timespec user = arch_timespec(ns + (uint64_t)usage.ru_utime.tv_sec * THREAD_NS_PER_SECOND +
                                         (uint64_t)usage.ru_utime.tv_usec * 1000);
    usage.ru_utime = (struct timeval){.tv_sec = user.tv_sec, .tv_usec = user.tv_nsec / 1000};
    return result ? result : thread_put_user(to, &usage, sizeof usage);
}

long process_usage_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct process_cpu_clock clock;
    int first = (int)arguments[0];
    if (thread->is_vfork_child)
        return THREAD_NOT_EMULATED;
    if (number == SYS_times && arguments[0])
        return get_times(arguments[0]);
    if (number == SYS_getrusage && (first == RUSAGE_SELF || first == RUSAGE_THREAD))
        return get_usage(thread, first, arguments[1]);
    if (number == SYS_clock_gettime && process_usage_find_clock(thread, first, &clock))
        return get_clock(&clock, arguments[1]);
    return THREAD_NOT_EMULATED;
}
