#include "node/process/cpu_timer.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/process/pending.h"
#include "node/process/signal.h"
#include "node/process/usage.h"
#include "node/syscall/forward.h"
#include "node/thread/helper.h"
#include "node/transport/progress.h"

#include <sys/resource.h>
#include <sys/time.h>

enum {
    NS_PER_SECOND = 1000000000,
    TICK_NS = 4000000,
    /* While no timer runs. RLIMIT_CPU is in seconds. */
    IDLE_TICK_NS = 100000000,
    INTERVAL_TIMERS = ITIMER_PROF + 1,
    MOST_TIMERS = INTERVAL_TIMERS + 2 * THREAD_MAX_SLOTS
};

struct timer {
    int id; /* for an interval timer, which one it is */
    struct process_cpu_clock clock;
    int32_t tid; /* of clock.thread, whose slot may pass to another */
    bool armed;
    bool has_expired;    /* through time that was spent away */
    uint64_t counted_ns; /* the time away that is not this timer's, or is in the kernel's count by now */
};

struct setting {
    uint64_t value, interval;
};

/* Held while shared memory is touched, and while the other nodes are asked. */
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
    return BASE_MIN((uint64_t)time.tv_sec, UINT32_MAX) * NS_PER_SECOND + (uint64_t)time.tv_nsec * unit;
}

static struct timespec time_of(uint64_t ns, uint64_t unit)
{
    struct timespec time = arch_raw_timespec(BASE_ROUND_UP(ns, unit));
    time.tv_nsec /= (long)unit;
    return time;
}

/* A setting of 0 would stop the timer. */
static uint64_t less(uint64_t value, uint64_t ns)
{
    return value > ns ? value - ns : value != 0;
}

static long get_in_kernel(const struct timer *timer, struct itimerspec *found)
{
    return ARCH_RAW(is_interval_timer(timer) ? SYS_getitimer : SYS_timer_gettime, timer->id, found);
}

static long set_in_kernel(const struct timer *timer, int flags, const struct itimerspec *wanted,
                          struct itimerspec *old)
{
    return is_interval_timer(timer) ? ARCH_RAW(SYS_setitimer, timer->id, wanted, old)
                                    : ARCH_RAW(SYS_timer_settime, timer->id, flags, wanted, old);
}

static uint64_t away_ns_of(const struct timer *timer)
{
    const struct thread *thread = timer->clock.thread;
    return thread && atomic_load(&thread->tid) != timer->tid ? timer->counted_ns
                                                             : process_usage_away_ns(thread);
}

/* ---- The helper ---- */

/* A profiler wants to see the thread that used the time. */
static void send_sample(int signal, uint64_t ns)
{
    struct thread *chosen = NULL;
    uint64_t most = 0;
    transport_progress_lock();
    for (uint32_t slot = 0; slot < thread_slot_count(); slot++) {
        struct thread *thread = thread_find(slot);
        /* One that is at home may be asleep in a call. */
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
        ARCH_RAW(SYS_kill, ARCH_RAW(SYS_getpid), signal);
    }
    transport_progress_unlock();
}

/* Only the kernel's tick makes one expire, and each setting adds a tick. So it is set for the first expiry
 * alone, and after that the time away has periods of its own. */
static void advance_interval_timer(struct timer *timer, struct setting setting, uint64_t away_ns)
{
    int signal = timer->id == ITIMER_PROF ? SIGPROF : SIGVTALRM;
    if (!timer->has_expired && away_ns - timer->counted_ns >= setting.value) {
        struct timespec period = time_of(setting.interval, unit_of(timer));
        struct itimerspec old = {0};
        set_in_kernel(timer, 0, &(struct itimerspec){period, period}, &old);
        timer->has_expired = true;
        timer->counted_ns += setting.value;
        if (ns_of(old.it_value, 1))
            send_sample(signal, setting.value);
    }
    uint64_t period = BASE_MAX(setting.interval, TICK_NS);
    for (; timer->has_expired && setting.interval && away_ns - timer->counted_ns >= period;
         timer->counted_ns += period)
        send_sample(signal, period);
}

/* Set to a time that has passed, it expires at once, and counts its overruns. */
static void advance_posix_timer(struct timer *timer, struct setting setting, uint64_t away_ns)
{
    if (away_ns - timer->counted_ns < setting.value)
        return;
    uint64_t expiry = arch_raw_clock_ns(timer->clock.id) + setting.value;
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

/* As the kernel does, it raises the soft limit for the next second's signal. */
static void enforce_limit(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_CPU, NULL, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return;
    uint64_t seconds =
        (process_usage_away_ns(NULL) + arch_raw_clock_ns(CLOCK_PROCESS_CPUTIME_ID)) / NS_PER_SECOND;
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_CPU, NULL, &limit);
    if (seconds >= limit.rlim_max) {
        ARCH_RAW(SYS_kill, ARCH_RAW(SYS_getpid), SIGKILL);
    } else if (seconds >= limit.rlim_cur) {
        limit.rlim_cur++;
        ARCH_RAW(SYS_prlimit64, 0, RLIMIT_CPU, &limit, NULL);
        ARCH_RAW(SYS_kill, ARCH_RAW(SYS_getpid), SIGXCPU);
    }
}

static void run_helper(void *unused)
{
    (void)unused;
    transport_progress_be_prompt(true);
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
        struct timespec pause = arch_raw_timespec(any ? TICK_NS : IDLE_TICK_NS);
        if (any)
            ARCH_RAW(SYS_nanosleep, &pause, NULL);
        else
            ARCH_RAW(SYS_futex, &armings, FUTEX_WAIT_PRIVATE, seen, &pause);
    }
}

void process_cpu_timer_start(void)
{
    static _Atomic bool started;
    if (started || atomic_exchange(&started, true))
        return;
    /* The program may have inherited them. */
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
    return arch_copy_checked((void *)to, &found, sizeof found) ? -EFAULT : 0;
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
    if (from && arch_copy_checked(&wanted, (const void *)from, sizeof wanted))
        return -EFAULT;
    uint64_t away_ns = away_ns_of(timer);
    struct timespec *value = &wanted.it_value;
    if ((flags & TIMER_ABSTIME) && value->tv_sec >= 0 && (uint64_t)value->tv_nsec < NS_PER_SECOND)
        *value = time_of(less(ns_of(*value, 1), away_ns), 1);
    long result = set_in_kernel(timer, flags, from ? &wanted : NULL, &old);
    if (result)
        return result;
    result = to ? tell(timer, old, away_ns, to) : 0;
    timer->counted_ns = away_ns;
    timer->has_expired = false;
    timer->armed = true;
    armings++;
    ARCH_RAW(SYS_futex, &armings, FUTEX_WAKE_PRIVATE, 1);
    return result;
}

static long create(struct syscall_request *request, struct process_cpu_clock clock)
{
    struct timer timer = {.clock = clock, .tid = clock.thread ? atomic_load(&clock.thread->tid) : 0};
    long result = timer_count < MOST_TIMERS
                      ? syscall_forward(request->thread, SYS_timer_create, request->arguments)
                      : -EAGAIN;
    if (result == 0 && !arch_copy_checked(&timer.id, (const void *)request->arguments[2], sizeof timer.id))
        timers[timer_count++] = timer;
    if (clock.thread)
        clock.thread->usage.timed = true;
    return result;
}

static bool claim_timer(struct syscall_request *request)
{
    const long *arguments = request->arguments;
    long number = request->number;
    int id = (int)arguments[0];
    struct process_cpu_clock clock;
    if (number == SYS_timer_create)
        return process_usage_find_clock(request->thread, id, &clock) &&
               syscall_request_answer(request, create(request, clock));
    if (number == SYS_getitimer || number == SYS_setitimer) {
        if (id != ITIMER_VIRTUAL && id != ITIMER_PROF)
            return false;
        timers[id].id = id;
        return syscall_request_answer(request, number == SYS_getitimer
                                                   ? get(&timers[id], arguments[1])
                                                   : set(&timers[id], 0, arguments[1], arguments[2]));
    }
    struct timer *timer = timers + INTERVAL_TIMERS;
    while (timer < timers + timer_count && timer->id != id)
        timer++;
    if (timer == timers + timer_count)
        return false;
    if (number == SYS_timer_gettime)
        return syscall_request_answer(request, get(timer, arguments[1]));
    if (number == SYS_timer_settime)
        return syscall_request_answer(request, set(timer, (int)arguments[1], arguments[2], arguments[3]));
    *timer = timers[--timer_count];
    return syscall_request_answer(request, ARCH_RAW(SYS_timer_delete, id));
}

static long sleep_on(struct thread *thread, struct process_cpu_clock clock,
                     const long arguments[ARCH_RAW_ARGUMENTS])
{
    struct timespec time, tick = arch_raw_timespec(TICK_NS);
    bool absolute = arguments[1] & TIMER_ABSTIME;
    if (arch_copy_checked(&time, (const void *)arguments[2], sizeof time))
        return -EFAULT;
    if (time.tv_sec < 0 || (uint64_t)time.tv_nsec >= NS_PER_SECOND)
        return -EINVAL;
    uint64_t now = process_usage_away_ns(clock.thread) + arch_raw_clock_ns(clock.id);
    uint64_t end = ns_of(time, 1) + (absolute ? 0 : now);
    while (now < end && !atomic_load(&thread->interrupted)) {
        thread_block(thread, SYS_nanosleep, (long[ARCH_RAW_ARGUMENTS]){(long)&tick});
        now = process_usage_away_ns(clock.thread) + arch_raw_clock_ns(clock.id);
    }
    if (now >= end)
        return 0;
    time = arch_raw_timespec(end - now);
    return !absolute && arguments[3] && arch_copy_checked((void *)arguments[3], &time, sizeof time) ? -EFAULT
                                                                                                    : -EINTR;
}

bool process_cpu_timer_claim(struct syscall_request *request)
{
    struct thread *thread = request->thread;
    struct process_cpu_clock clock;
    if (request->number == SYS_clock_nanosleep)
        return process_usage_find_clock(thread, (clockid_t)request->arguments[0], &clock) &&
               clock.thread != thread &&
               syscall_request_answer(request, sleep_on(thread, clock, request->arguments));
    if (thread->is_vfork_child)
        return false;
    freestanding_lock(&lock);
    bool claimed = claim_timer(request);
    freestanding_unlock(&lock);
    return claimed;
}
