#include "node/transport/progress.h"

#include "common/arch/cpu.h"
#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "node/transport/activity.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

/* How long after the last message a waiter, or the service thread on an idle CPU, goes on polling. */
#define WAITER_POLL_NS 2000000
#define SERVICE_POLL_NS 300000
/* The shortest slice that the kernel grants (since Linux 6.12; earlier ones ignore it). */
#define SHORT_SLICE_NS 100000
#define YIELD_NS 1000000
#define MOST_DEFERRED 64
#define NEVER UINT64_MAX

unsigned transport_node, transport_node_count;

static struct {
    transport_handler *handler;
    size_t least_size;
} handlers[TRANSPORT_KINDS];

static struct freestanding_lock lock;
/* Under the lock: events whose sleepers are woken once it is dropped. */
static _Atomic uint32_t *deferred[MOST_DEFERRED];
static unsigned deferred_count;

static int link_readiness, service_readiness, timer;
static int spare_cpus; /* that may be used for polling: 0 if other nodes share them */
static _Atomic int awake, asleep, yielding;
static _Atomic uint32_t turn;                  /* the futex on which yielding threads sleep */
static atomic_flag polling = ATOMIC_FLAG_INIT; /* at most one waiter polls the link */

static void (*alarm_handler)(void);
static _Atomic uint64_t alarm_time = NEVER; /* written with the lock */

static void deliver(const struct transport_message *message)
{
    transport_progress_require(message, message->kind < TRANSPORT_KINDS && handlers[message->kind].handler &&
                                            message->size >= handlers[message->kind].least_size);
    handlers[message->kind].handler(message);
}

static void lost(unsigned node)
{
    if (transport_node == 0)
        freestanding_fatal_lost_node(node);
    if (node == 0)
        ARCH_SYSCALL(SYS_exit_group, 0);
}

static void service_watches(int operation, int descriptor, uint32_t events)
{
    struct epoll_event event = {.events = events};
    freestanding_check(ARCH_SYSCALL(SYS_epoll_ctl, service_readiness, operation, descriptor, &event),
                       "wait for messages");
}

void transport_progress_open(const struct job_launch *job)
{
    transport_node = job->node;
    transport_node_count = job->node_count;
    cpu_set_t cpus = {0};
    ARCH_SYSCALL(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
    int cpu_count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        cpu_count += CPU_ISSET(cpu, &cpus);
    spare_cpus = job->crowded ? 0 : cpu_count;
    transport_activity_open((unsigned)cpu_count);

    const struct transport_stream *stream = &transport_stream_tcp;
#ifdef OPENPOP_RDMA
    if (job->transport == JOB_TRANSPORT_RDMA)
        stream = &transport_stream_rdma;
#endif
    link_readiness =
        transport_link_open(stream, job, &(struct transport_link_events){.deliver = deliver, .lost = lost});
    service_readiness =
        freestanding_keep((int)freestanding_check(ARCH_SYSCALL(SYS_epoll_create1, 0), "wait for messages"));
    timer = freestanding_keep(
        (int)freestanding_check(ARCH_SYSCALL(SYS_timerfd_create, CLOCK_MONOTONIC, 0), "make a timer"));
    service_watches(EPOLL_CTL_ADD, link_readiness, EPOLLIN);
    service_watches(EPOLL_CTL_ADD, timer, EPOLLIN | EPOLLET);
}

void transport_progress_handle(enum transport_kind kind, size_t least_size, transport_handler *handler)
{
    handlers[kind].handler = handler;
    handlers[kind].least_size = least_size;
}

void transport_progress_refuse(const struct transport_message *message)
{
    freestanding_fatal("node %u got a malformed message (kind %u, %lu bytes) from node %u", transport_node,
                       message->kind, message->size, message->from);
}

void transport_progress_lock(void)
{
    freestanding_lock(&lock);
}

void transport_progress_unlock(void)
{
    _Atomic uint32_t *events[MOST_DEFERRED];
    unsigned count = deferred_count;
    for (unsigned i = 0; i < count; i++)
        events[i] = deferred[i];
    deferred_count = 0;
    freestanding_unlock(&lock);
    for (unsigned i = 0; i < count; i++)
        transport_progress_wake(events[i], INT32_MAX);
}

/* Counts a signal in the event word. Returns whether a thread sleeps on it. */
static bool advance(_Atomic uint32_t *event)
{
    uint32_t old = atomic_load_explicit(event, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(event, &old, (old & ~JOB_EVENT_SLEEPER) + JOB_EVENT_STEP)) {
    }
    return old & JOB_EVENT_SLEEPER;
}

void transport_progress_signal_at_unlock(_Atomic uint32_t *event)
{
    if (deferred_count == MOST_DEFERRED)
        transport_progress_signal(event);
    else if (advance(event))
        deferred[deferred_count++] = event;
}

void transport_progress_set_alarm(uint64_t deadline, void (*alarm)(void))
{
    /* An early alarm is harmless, and setting the timer is expensive. */
    if (deadline >= atomic_load_explicit(&alarm_time, memory_order_relaxed))
        return;
    alarm_handler = alarm;
    atomic_store_explicit(&alarm_time, deadline, memory_order_relaxed);
    struct itimerspec setting = {.it_value = arch_timespec(deadline)};
    freestanding_check(ARCH_SYSCALL(SYS_timerfd_settime, timer, TFD_TIMER_ABSTIME, &setting, NULL),
                       "set a timer");
}

static bool alarm_due(uint64_t now)
{
    return now >= atomic_load_explicit(&alarm_time, memory_order_relaxed);
}

static void serve_once(void)
{
    transport_progress_lock();
    transport_link_serve();
    if (alarm_due(NEVER - 1) && alarm_due(arch_now_ns())) {
        atomic_store_explicit(&alarm_time, NEVER, memory_order_relaxed);
        alarm_handler();
    }
    transport_progress_unlock();
}

/* One step of polling. Returns false once nothing has come for `limit_ns`. */
static bool poll_step(uint64_t *last_work, uint64_t limit_ns)
{
    uint64_t now = arch_now_ns();
    if (transport_link_pending() || alarm_due(now)) {
        serve_once();
        *last_work = now;
    }
    return now - *last_work < limit_ns;
}

static int awake_count(void)
{
    return atomic_load_explicit(&awake, memory_order_relaxed);
}

bool transport_progress_is_crowded(void)
{
    return awake_count() > spare_cpus;
}

void transport_progress_serve(void)
{
    transport_progress_use_short_slice(true);
    for (;;) {
        struct epoll_event events[2];
        ARCH_SYSCALL(SYS_epoll_pwait, service_readiness, events, 2, -1);
        transport_activity_count_serving(1);
        serve_once();
        transport_activity_count_serving(-1);
        for (uint64_t last_work = arch_now_ns(); awake_count() < spare_cpus;)
            if (!poll_step(&last_work, SERVICE_POLL_NS))
                break;
    }
}

static bool unchanged(_Atomic uint32_t *word, uint32_t seen, const struct transport_wait_limits *limits)
{
    /* Pairs with the release of whoever changes the word. */
    return atomic_load_explicit(word, memory_order_acquire) == seen &&
           !(limits->interrupted && atomic_load_explicit(limits->interrupted, memory_order_relaxed));
}

static void poll_while(_Atomic uint32_t *word, uint32_t seen, const struct transport_wait_limits *limits)
{
    if (limits->deadline || transport_progress_is_crowded())
        return;
    bool is_poller = false;
    for (uint64_t last_work = arch_now_ns();
         unchanged(word, seen, limits) && !transport_progress_is_crowded();) {
        if (is_poller) {
            if (!poll_step(&last_work, WAITER_POLL_NS))
                break;
        } else if (!atomic_flag_test_and_set_explicit(&polling, memory_order_acquire)) {
            is_poller = true;
            /* Otherwise each message would also wake the service thread, perhaps on this very CPU. */
            service_watches(EPOLL_CTL_MOD, link_readiness, 0);
        } else if (arch_now_ns() - last_work < WAITER_POLL_NS) {
            arch_cpu_relax();
        } else {
            break;
        }
    }
    if (is_poller) {
        service_watches(EPOLL_CTL_MOD, link_readiness, EPOLLIN);
        atomic_flag_clear_explicit(&polling, memory_order_release);
    }
}

static long sleep_while(_Atomic uint32_t *word, uint32_t seen, const struct transport_wait_limits *limits)
{
    static const _Atomic uint32_t never;
    long operation = FUTEX_WAIT_BITSET_PRIVATE | (limits->real_time ? FUTEX_CLOCK_REALTIME : 0);
    long arguments[] = {(long)word, operation, seen, (long)limits->deadline, 0, FUTEX_BITSET_MATCH_ANY};
    atomic_fetch_add(&asleep, 1);
    transport_progress_count_awake(-1);
    long result =
        arch_syscall_unless(limits->interrupted ? limits->interrupted : &never, SYS_futex, arguments);
    atomic_fetch_sub_explicit(&asleep, 1, memory_order_relaxed);
    /* A thread that was woken has been counted by its waker, since it needs a CPU before it runs. */
    if (result != 0)
        transport_progress_count_awake(1);
    return result;
}

long transport_progress_wait(_Atomic uint32_t *word, uint32_t seen,
                             const struct transport_wait_limits *limits)
{
    poll_while(word, seen, limits);
    return atomic_load_explicit(word, memory_order_acquire) == seen ? sleep_while(word, seen, limits) : 0;
}

long transport_progress_await(_Atomic uint32_t *event, uint32_t seen,
                              const struct transport_wait_limits *limits)
{
    poll_while(event, seen, limits);
    if (!atomic_compare_exchange_strong(event, &seen, seen | JOB_EVENT_SLEEPER))
        return 0;
    return sleep_while(event, seen | JOB_EVENT_SLEEPER, limits);
}

void transport_progress_await_signal(_Atomic uint32_t *event, uint32_t seen)
{
    for (uint32_t now; ((now = atomic_load(event)) ^ seen) < JOB_EVENT_STEP;)
        transport_progress_await(event, now, &(struct transport_wait_limits){0});
}

void transport_progress_signal(_Atomic uint32_t *event)
{
    if (advance(event))
        transport_progress_wake(event, INT32_MAX);
}

void transport_progress_wake(_Atomic uint32_t *word, int count)
{
    /* Pairs with the count in sleep_while: a thread that is not counted yet will find the word changed. */
    atomic_thread_fence(memory_order_seq_cst);
    int most = atomic_load_explicit(&asleep, memory_order_relaxed);
    if (most == 0)
        return;
    /* They are counted in advance, because they may take this CPU at once. */
    most = count < most ? count : most;
    atomic_fetch_add_explicit(&awake, most, memory_order_relaxed);
    long woken = ARCH_SYSCALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
    atomic_fetch_add_explicit(&awake, (woken > 0 ? (int)woken : 0) - most, memory_order_relaxed);
}

/* Wakes one thread that has yielded. Returns the new value of `turn`. */
static uint32_t pass_turn(void)
{
    uint32_t next = atomic_fetch_add(&turn, 1) + 1;
    ARCH_SYSCALL(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
    return next;
}

void transport_progress_count_awake(int change)
{
    atomic_fetch_add_explicit(&awake, change, memory_order_relaxed);
    if (change < 0 && atomic_load(&yielding))
        pass_turn();
}

/* sched_yield will not do: the kernel may pick the same thread again for the rest of its slice. */
void transport_progress_yield(void)
{
    atomic_fetch_add(&yielding, 1);
    struct timespec longest = arch_timespec(YIELD_NS);
    ARCH_SYSCALL(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, pass_turn(), &longest);
    atomic_fetch_sub(&yielding, 1);
}

void transport_progress_use_short_slice(bool short_slice)
{
    /* The first version of struct sched_attr, whose header clashes with libc's. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (ARCH_SYSCALL(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = short_slice ? SHORT_SLICE_NS : 0;
    ARCH_SYSCALL(SYS_sched_setattr, 0, &attributes, 0);
}
