#include "node/process/cpu_timer.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/process/pending.h"
#include "node/process/signal.h"
#include "node/process/usage.h"
#include "node/thread/helper.h"
#include "node/thread/uaccess.h"
#include "node/transport/progress.h"

#include <sys/resource.h>
#include <sys/time.h>

enum {
    TICK_NS = 4000000,
    /* While no timer runs only RLIMIT_CPU is checked, which is in seconds. */
    IDLE_TICK_NS = 100000000,
    INTERVAL_TIMERS = ITIMER_PROF + 1,
    MOST_TIMERS = INTERVAL_TIMERS + 2 * THREAD_MAX_SLOTS
};

struct timer {
    int id; /* for an interval timer, which one it is */
    struct process_cpu_clock clock;
    int32_t tid; /* of clock.thread, whose slot may pass to another */
    bool armed;
    bool has_expired;    /* because of time spent on other nodes */
    uint64_t counted_ns; /* the time on other nodes that predates the setting, or has been applied */
};

struct setting {
    uint64_t value, interval;
};

/* Its holder may fault and may wait for other nodes, so no message handler takes it. */
static struct freestanding_lock lock;
static struct timer timers[MOST_TIMERS];
static unsigned timer_count = INTERVAL_TIMERS;
static _Atomic uint32_t armings;

static bool is_interval_timer(const struct timer *timer)
{
    return timer < timers + INTERVAL_TIMERS;
}

/* A struct itimerval has the shape of a struct itimerspec, in microseconds. */
static uint64_t unit_of(const struct timer *timer)
{
    return is_interval_timer(timer) ? 1000 : 1;
}

static uint64_t ns_of(struct timespec time, uint64_t unit)
{
    time.tv_nsec *= (long)unit;
    return thread_time_ns(time);
}

static struct timespec time_of(uint64_t ns, uint64_t unit)
{
    struct timespec time = arch_timespec(BASE_ROUND_UP(ns, unit));
    time.tv_nsec /= (long)unit;
    return time;
}

/* Subtracts, but leaves at least 1 of a running timer's value, since 0 would stop it. */
static uint64_t less(uint64_t value, uint64_t ns)
{
    return value > ns ? value - ns : value != 0;
}

static long get_in_kernel(const struct timer *timer, struct itimerspec *found)
{
    return ARCH_SYSCALL(is_interval_timer(timer) ? SYS_getitimer : SYS_timer_gettime, timer->id, found);
}

static long set_in_kernel(const struct timer *timer, int flags, const struct itimerspec *wanted,
                          struct itimerspec *old)
{
    return is_interval_timer(timer) ? ARCH_SYSCALL(SYS_setitimer, timer->id, wanted, old)
                                    : ARCH_SYSCALL(SYS_timer_settime, timer->id, flags, wanted, old);
}

static uint64_t away_ns_of(const struct timer *timer)
{
    const struct thread *thread = timer->clock.thread;
    return thread && atomic_load(&thread->tid) != timer->tid ? timer->counted_ns
                                                             : process_usage_away_ns(thread);
}

/* ---- The helper ---- */

/* A profiler must see the thread that used the time, so the signal goes to the one with most unsampled time.
 */
static void send_sample(int signal, uint64_t ns)
{
    struct thread *chosen = NULL;
    uint64_t most = 0;
    transport_progress_lock();
    for (uint32_t slot = 0; slot < thread_slot_count(); slot++) {
        struct thread *thread = thread_find(slot);
        /* A thread at home may be asleep in a call, which a signal would interrupt. */
        uint64_t unsampled = thread->resident ? 0 : thread->usage.away_ns - thread->usage.sampled_ns;
        bool takes = thread->tid > 0 && !thread->is_vfork_child && !(thread->mask & ARCH_SIGNAL_BIT(signal));
        if (takes && (!chosen || unsampled > most)) {
            chosen = thread;
            most = unsampled;
        }
    }
    if (chosen && process_signal_is_caught(signal)) {
        chosen->usage.sampled_ns += BASE_MIN(ns, most);
        process_pending_post(chosen, &(siginfo_t){.si_signo = signal, .si_code = SI_KERNEL});
    } else {
        ARCH_SYSCALL(SYS_kill, ARCH_SYSCALL(SYS_getpid), signal);
    }
    transport_progress_unlock();
}

/* An interval timer expires only at the kernel's tick, and each setting delays it by a tick. So we set it
 * only at the first expiry. After that we send a signal ourselves for each period spent on other nodes. */
static void advance_interval_timer(struct timer *timer, struct setting setting, uint64_t away_ns)
{
    int signal = timer->id == ITIMER_PROF ? SIGPROF : SIGVTALRM;
    if (!timer->has_expired && away_ns - timer->counted_ns >= setting.value) {
        struct timespec period = time_of(setting.interval, unit_of(timer));
        struct itimerspec old = {0};
        set_in_kernel(timer, 0, &(struct itimerspec){period, period}, &old);
        timer->has_expired = true;
        timer->counted_ns += setting.value;
        if (thread_time_ns(old.it_value))
            send_sample(signal, setting.value);
    }
    uint64_t period = BASE_MAX(setting.interval, TICK_NS);
    for (; timer->has_expired && setting.interval && away_ns - timer->counted_ns >= period;
         timer->counted_ns += period)
        send_sample(signal, period);
}

/* A timer that is set to a time in the past expires at once, and counts its overruns. */
static void advance_posix_timer(struct timer *timer, struct setting setting, uint64_t away_ns)
{
    if (away_ns - timer->counted_ns < setting.value)
        return;
    uint64_t expiry = arch_clock_ns(timer->clock.id) + setting.value;
    uint64_t earlier = less(expiry, away_ns - timer->counted_ns);
    timer->counted_ns += expiry - earlier;
    set_in_kernel(
        timer, TIMER_ABSTIME,
        &(struct itimerspec){.it_value = time_of(earlier, 1), .it_interval = time_of(setting.interval, 1)},
        NULL);
}

static void advance(struct timer *timer)
{
    uint64_t away_ns = away_ns_of(timer), unit = unit_of(timer);
    struct itimerspec found = {0};
    get_in_kernel(timer, &found);
    struct setting setting = {ns_of(found.it_value, unit), ns_of(found.it_interval, unit)};
    timer->armed = setting.value;
    if (timer->armed)
        (is_interval_timer(timer) ? advance_interval_timer : advance_posix_timer)(timer, setting, away_ns);
}

/* Enforces RLIMIT_CPU. Like the kernel, it raises the soft limit so that SIGXCPU comes once a second. */
static void enforce_limit(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_CPU, NULL, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return;
    uint64_t seconds =
        (process_usage_away_ns(NULL) + arch_clock_ns(CLOCK_PROCESS_CPUTIME_ID)) / THREAD_NS_PER_SECOND;
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_CPU, NULL, &limit);
    if (seconds >= limit.rlim_max) {
        ARCH_SYSCALL(SYS_kill, ARCH_SYSCALL(SYS_getpid), SIGKILL);
    } else if (seconds >= limit.rlim_cur) {
        limit.rlim_cur++;
        ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_CPU, &limit, NULL);
        ARCH_SYSCALL(SYS_kill, ARCH_SYSCALL(SYS_getpid), SIGXCPU);
    }
}

static void run_helper(void *unused)
{
    (void)unused;
    transport_progress_use_short_slice(true);
    for (;;) {
        uint32_t seen = atomic_load(&armings);
        bool any = false;
        transport_progress_count_awake(1);
        freestanding_lock(&lock);
        for (struct timer *timer = timers; timer < timers + timer_count; timer++) {
            if (timer->armed)
                advance(timer);
            any |= timer->armed;
        }
        freestanding_unlock(&lock);
        enforce_limit();
        transport_progress_count_awake(-1);
        struct timespec pause = arch_timespec(any ? TICK_NS : IDLE_TICK_NS);
        if (any)
            ARCH_SYSCALL(SYS_nanosleep, &pause, NULL);
        else
            ARCH_SYSCALL(SYS_futex, &armings, FUTEX_WAIT_PRIVATE, seen, &pause);
    }
}

void process_cpu_timer_start(void)
{
    static _Atomic bool started;
    if (started || atomic_exchange(&started, true))
        return;
    /* The program may have inherited running timers through exec. */
    freestanding_lock(&lock);
    for (int which = ITIMER_VIRTUAL; which <= ITIMER_PROF; which++)
        timers[which] = (struct timer){.id = which, .armed = true};
    freestanding_unlock(&lock);
    thread_spawn_helper(run_helper);
}

/* ---- System calls ---- */

static long tell(const struct timer *timer, struct itimerspec found, uint64_t away_ns, long to)
{
    uint64_t unit = unit_of(timer), value = ns_of(found.it_value, unit);
    if (away_ns > timer->counted_ns)
        found.it_value = time_of(less(value, away_ns - timer->counted_ns), unit);
    return thread_put_user(to, &found, sizeof found);
}

static long get(const struct timer *timer, long to)
{
    struct itimerspec found = {0};
    long result = get_in_kernel(timer, &found);
    return result ? result : tell(timer, found, away_ns_of(timer), to);
}

static long set(struct timer *timer, int flags, long from, long to)
{
    struct itimerspec wanted = {0}, old = {0};
    if (from && thread_get_user(&wanted, from, sizeof wanted))
        return -EFAULT;
    uint64_t away_ns = away_ns_of(timer);
    struct timespec *value = &wanted.it_value;
    if ((flags & TIMER_ABSTIME) && thread_time_is_valid(*value))
        *value = time_of(less(thread_time_ns(*value), away_ns), 1);
    long result = set_in_kernel(timer, flags, from ? &wanted : NULL, &old);
    if (result)
        return result;
    result = to ? tell(timer, old, away_ns, to) : 0;
    timer->counted_ns = away_ns;
    timer->has_expired = false;
    timer->armed = true;
    armings++;
    ARCH_SYSCALL(SYS_futex, &armings, FUTEX_WAKE_PRIVATE, 1);
    return result;
}

static long create(struct process_cpu_clock clock, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct timer timer = {.clock = clock, .tid = clock.thread ? atomic_load(&clock.thread->tid) : 0};
    struct sigevent event;
    if (timer_count == MOST_TIMERS)
        return -EAGAIN;
    if (arguments[1] && thread_get_user(&event, arguments[1], sizeof event))
        return -EFAULT;
    long result = ARCH_SYSCALL(SYS_timer_create, arguments[0], arguments[1] ? &event : NULL, &timer.id);
    if (result)
        return result;
    if (thread_put_user(arguments[2], &timer.id, sizeof timer.id)) {
        ARCH_SYSCALL(SYS_timer_delete, timer.id);
        return -EFAULT;
    }
    timers[timer_count++] = timer;
    if (clock.thread)
        clock.thread->usage.timed = true;
    return 0;
}

static long call_on_timer(const struct thread *thread, long number,
                          const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    int id = (int)arguments[0];
    struct process_cpu_clock clock;
    if (number == SYS_timer_create)
        return process_usage_find_clock(thread, id, &clock) ? create(clock, arguments) : THREAD_NOT_EMULATED;
    if (number == SYS_getitimer || number == SYS_setitimer) {
        if (id != ITIMER_VIRTUAL && id != ITIMER_PROF)
            return THREAD_NOT_EMULATED;
        timers[id].id = id;
        return number == SYS_getitimer ? get(&timers[id], arguments[1])
                                       : set(&timers[id], 0, arguments[1], arguments[2]);
    }
    struct timer *timer = timers + INTERVAL_TIMERS;
    while (timer < timers + timer_count && timer->id != id)
        timer++;
    if (timer == timers + timer_count)
        return THREAD_NOT_EMULATED;
    if (number == SYS_timer_gettime)
        return get(timer, arguments[1]);
    if (number == SYS_timer_settime)
        return set(timer, (int)arguments[1], arguments[2], arguments[3]);
    *timer = timers[--timer_count];
    return ARCH_SYSCALL(SYS_timer_delete, id);
}

long process_cpu_timer_call(const struct thread *thread, long number,
                            const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (thread->is_vfork_child)
        return THREAD_NOT_EMULATED;
    freestanding_lock(&lock);
    long result = call_on_timer(thread, number, arguments);
    freestanding_unlock(&lock);
    return result;
}

long process_cpu_timer_sleep(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct process_cpu_clock clock;
    if (!process_usage_find_clock(thread, (clockid_t)arguments[0], &clock) || clock.thread == thread)
        return THREAD_NOT_EMULATED;
    struct timespec time, tick = arch_timespec(TICK_NS);
    bool absolute = arguments[1] & TIMER_ABSTIME;
    long result = thread_get_time(&time, arguments[2]);
    if (result)
        return result;
    uint64_t now = process_usage_away_ns(clock.thread) + arch_clock_ns(clock.id);
    uint64_t end = thread_time_ns(time) + (absolute ? 0 : now);
    while (now < end && !atomic_load(&thread->interrupted)) {
        thread_block(thread, SYS_nanosleep, (long[ARCH_SYSCALL_ARGUMENTS]){(long)&tick});
        now = process_usage_away_ns(clock.thread) + arch_clock_ns(clock.id);
    }
    if (now >= end)
        return 0;
    time = arch_timespec(end - now);
    return !absolute && arguments[3] && thread_put_user(arguments[3], &time, sizeof time) ? -EFAULT : -EINTR;
}
