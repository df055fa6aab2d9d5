#include "node/transport/progress.h"

#include "common/arch/cpu.h"
#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "node/transport/activity.h"
#include "node/transport/model.h"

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

unsigned transport_node, transport_node_count, transport_channel_count;

static struct {
    transport_handler *handler;
    size_t least_size;
} handlers[TRANSPORT_KINDS];

static struct channel {
    _Alignas(ARCH_CACHE_LINE) struct freestanding_lock lock;
    struct freestanding_lock alarm_lock;
    _Atomic uint64_t alarm_time; /* written with alarm_lock */
    int link_readiness, service_readiness, timer;
    _Alignas(ARCH_CACHE_LINE) atomic_bool polled; /* at most one waiter polls the link */
} channels[JOB_MAX_SHARDS];

/* Under the progress lock: the channels that it includes, and events whose sleepers are woken once it is
 * dropped. */
static unsigned included;
static _Atomic uint32_t *deferred[MOST_DEFERRED];
static unsigned deferred_count;

static int spare_cpus; /* that may be used for polling: 0 if other nodes share them */
static _Atomic int awake, asleep, yielding, polling_servers;
static _Atomic uint32_t turn; /* the futex on which yielding threads sleep */

static void (*alarm_handler)(unsigned channel);

static void deliver(const struct transport_message *message)
{
    transport_progress_require(message, message->kind < TRANSPORT_KINDS && handlers[message->kind].handler &&
                                            message->size >= handlers[message->kind].least_size &&
                                            (message->channel == 0 || message->kind == TRANSPORT_PAGE));
    handlers[message->kind].handler(message);
}

static void lost(unsigned node)
{
    if (transport_node == 0)
        freestanding_fatal_lost_node(node);
    if (node == 0)
        ARCH_SYSCALL(SYS_exit_group, 0);
}

static void service_watches(const struct channel *own, int operation, int descriptor, uint32_t events)
{
    struct epoll_event event = {.events = events};
    freestanding_check(ARCH_SYSCALL(SYS_epoll_ctl, own->service_readiness, operation, descriptor, &event),
                       "wait for messages");
}

static void open_channel(const struct job_launch *job, unsigned channel)
{
    static const struct transport_link_events events = {deliver, lost, transport_progress_include};
    const struct transport_stream *stream =
        transport_is_modelled ? &transport_stream_modelled : &transport_stream_tcp;
#ifdef OPENPOP_RDMA
    if (job->transport == JOB_TRANSPORT_RDMA)
        stream = &transport_stream_rdma;
#endif
    struct channel *own = &channels[channel];
    own->alarm_time = NEVER;
    own->link_readiness = transport_link_open(stream, job, channel, &events);
    own->service_readiness =
        freestanding_keep((int)freestanding_check(ARCH_SYSCALL(SYS_epoll_create1, 0), "wait for messages"));
    own->timer = freestanding_keep(
        (int)freestanding_check(ARCH_SYSCALL(SYS_timerfd_create, CLOCK_MONOTONIC, 0), "make a timer"));
    service_watches(own, EPOLL_CTL_ADD, own->link_readiness, EPOLLIN);
    service_watches(own, EPOLL_CTL_ADD, own->timer, EPOLLIN | EPOLLET);
}

void transport_progress_open(const struct job_launch *job)
{
    transport_model_open(job);
    transport_node = job->node;
    transport_node_count = job->node_count;
    transport_channel_count = job->shard_count;
    int cpu_count = (int)freestanding_cpu_count();
    spare_cpus = job->crowded ? 0 : cpu_count;
    transport_activity_open((unsigned)cpu_count, job->shard_count);
    for (unsigned channel = 0; channel < job->shard_count; channel++)
        open_channel(job, channel);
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

void transport_progress_lock_channel(unsigned channel)
{
    freestanding_lock(&channels[channel].lock);
}

/* Any order will do, since no other thread waits for a channel's lock while it has one. */
void transport_progress_include(unsigned channel)
{
    if (channel == 0 || (included >> channel & 1))
        return;
    freestanding_lock(&channels[channel].lock);
    included |= 1U << channel;
}

void transport_progress_include_all(void)
{
    for (unsigned channel = 1; channel < transport_channel_count; channel++)
        transport_progress_include(channel);
}

void transport_progress_unlock_channel(unsigned channel)
{
    if (channel != 0) {
        freestanding_unlock(&channels[channel].lock);
        return;
    }
    for (; included; included &= included - 1)
        freestanding_unlock(&channels[__builtin_ctz(included)].lock);
    _Atomic uint32_t *events[MOST_DEFERRED];
    unsigned count = deferred_count;
    for (unsigned i = 0; i < count; i++)
        events[i] = deferred[i];
    deferred_count = 0;
    freestanding_unlock(&channels[0].lock);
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

void transport_progress_handle_alarms(void (*handler)(unsigned channel))
{
    alarm_handler = handler;
}

void transport_progress_set_alarm(unsigned channel, uint64_t deadline)
{
    struct channel *own = &channels[channel];
    /* An early alarm is harmless, and setting the timer is expensive. */
    if (deadline >= own->alarm_time)
        return;
    freestanding_lock(&own->alarm_lock);
    if (deadline < own->alarm_time) {
        own->alarm_time = deadline;
        /* A time of 0 would stop the timer. */
        struct itimerspec setting = {.it_value = arch_timespec(deadline ? deadline : 1)};
        if (transport_is_modelled)
            transport_model_set_alarm(channel, deadline);
        else
            freestanding_check(
                ARCH_SYSCALL(SYS_timerfd_settime, own->timer, TFD_TIMER_ABSTIME, &setting, NULL),
                "set a timer");
    }
    freestanding_unlock(&own->alarm_lock);
}

static void serve_once(unsigned channel)
{
    struct channel *own = &channels[channel];
    transport_progress_lock_channel(channel);
    transport_link_serve(channel);
    if (own->alarm_time != NEVER && transport_now_ns() >= own->alarm_time) {
        /* Before the handler looks for work, so that whoever adds some later sets the alarm again. */
        freestanding_lock(&own->alarm_lock);
        own->alarm_time = NEVER;
        freestanding_unlock(&own->alarm_lock);
        alarm_handler(channel);
    }
    transport_progress_unlock_channel(channel);
}

/* One step of polling. Returns false once nothing has come for `limit_ns`. */
static bool poll_step(unsigned channel, uint64_t *last_work, uint64_t limit_ns)
{
    uint64_t now = arch_now_ns();
    if (transport_link_pending(channel) || now >= channels[channel].alarm_time) {
        serve_once(channel);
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

static void poll_on_an_idle_cpu(unsigned channel)
{
    polling_servers++;
    for (uint64_t last_work = arch_now_ns(); awake_count() + polling_servers <= spare_cpus;)
        if (!poll_step(channel, &last_work, SERVICE_POLL_NS))
            break;
    polling_servers--;
}

void transport_progress_serve(unsigned channel)
{
    transport_progress_use_short_slice(true);
    for (;;) {
        struct epoll_event events[2];
        if (transport_is_modelled)
            transport_model_await_work(channel);
        else
            ARCH_SYSCALL(SYS_epoll_pwait, channels[channel].service_readiness, events, 2, -1);
        transport_activity_count_serving(channel, 1);
        serve_once(channel);
        transport_activity_count_serving(channel, -1);
        if (awake_count() < spare_cpus)
            poll_on_an_idle_cpu(channel);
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
    if ((limits->deadline && !limits->polls) || transport_progress_is_crowded())
        return;
    struct channel *own = &channels[limits->channel];
    bool is_poller = false;
    for (uint64_t last_work = arch_now_ns();
         unchanged(word, seen, limits) && !transport_progress_is_crowded();) {
        if (is_poller) {
            if (!poll_step(limits->channel, &last_work, WAITER_POLL_NS))
                break;
        } else if (!own->polled && !atomic_exchange(&own->polled, true)) {
            is_poller = true;
            /* Otherwise each message would also wake the service thread, perhaps on this very CPU. */
            service_watches(own, EPOLL_CTL_MOD, own->link_readiness, 0);
        } else if (arch_now_ns() - last_work < WAITER_POLL_NS) {
            arch_cpu_relax();
        } else {
            break;
        }
    }
    if (is_poller) {
        service_watches(own, EPOLL_CTL_MOD, own->link_readiness, EPOLLIN);
        own->polled = false;
    }
}

static long sleep_while(_Atomic uint32_t *word, uint32_t seen, const struct transport_wait_limits *limits)
{
    static const _Atomic uint32_t never;
    long operation = FUTEX_WAIT_BITSET_PRIVATE | (limits->real_time ? FUTEX_CLOCK_REALTIME : 0);
    long arguments[] = {(long)word, operation, seen, (long)limits->deadline, 0, FUTEX_BITSET_MATCH_ANY};
    const _Atomic uint32_t *interrupted = limits->interrupted ? limits->interrupted : &never;
    if (transport_is_modelled)
        return transport_model_wait(interrupted, arguments);
    atomic_fetch_add(&asleep, 1);
    transport_progress_count_awake(-1);
    long result = arch_syscall_unless(interrupted, SYS_futex, arguments);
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

void transport_progress_await_signal_on(unsigned channel, _Atomic uint32_t *event, uint32_t seen)
{
    for (uint32_t now; ((now = atomic_load(event)) ^ seen) < JOB_EVENT_STEP;)
        transport_progress_await(event, now, &(struct transport_wait_limits){.channel = channel});
}

void transport_progress_signal(_Atomic uint32_t *event)
{
    if (advance(event))
        transport_progress_wake(event, INT32_MAX);
}

void transport_progress_wake(_Atomic uint32_t *word, int count)
{
    if (transport_is_modelled) {
        transport_model_wake(word, count);
        return;
    }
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
