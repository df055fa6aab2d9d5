/* Clocks, timers and limits on CPU time count the other nodes. A thread there works until they have moved,
 * while the origin sleeps. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include "cases.h"

enum {
    MS = 1000000
};

static volatile int signals[NSIG];
static __thread volatile int own_signals;

static long ns_of(clockid_t clock)
{
    struct timespec time;
    CHECK_EQUAL(clock_gettime(clock, &time), 0);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long usage_ns(int who)
{
    struct rusage usage;
    CHECK_EQUAL(getrusage(who, &usage), 0);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MS +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static long times_ns(void)
{
    struct tms ticks;
    times(&ticks);
    return (ticks.tms_utime + ticks.tms_stime) * 10 * MS;
}

static void work(void)
{
    for (volatile int i = 0; i < 50000; i++)
        continue;
}

static void work_for(long ms)
{
    check_away();
    for (long end = ns_of(CLOCK_THREAD_CPUTIME_ID) + ms * MS; ns_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        work();
}

/* Each clock is held against another, less what its ticks may hide. */
static void clocks(void)
{
    static clockid_t worker;
    static long own;
    AWAY
    {
        CHECK_EQUAL(pthread_getcpuclockid(pthread_self(), &worker), 0);
        work_for(60);
        own = ns_of(CLOCK_THREAD_CPUTIME_ID);
    }
    AT_HOME
    {
        CHECK(ns_of(worker) >= own - 12 * MS && ns_of(CLOCK_PROCESS_CPUTIME_ID) >= own - 12 * MS);
        CHECK(usage_ns(RUSAGE_SELF) >= own - 12 * MS && times_ns() >= own - 42 * MS);
    }
    AWAY CHECK(ns_of(worker) >= own && usage_ns(RUSAGE_THREAD) >= own - 12 * MS);
}

static void never_back(void)
{
    static long latest;
    long own = 0;
    for (int i = 0; i < 30; i++) {
        long before = __atomic_load_n(&latest, __ATOMIC_SEQ_CST), now = ns_of(CLOCK_PROCESS_CPUTIME_ID);
        CHECK(now >= before && ns_of(CLOCK_THREAD_CPUTIME_ID) >= own);
        own = ns_of(CLOCK_THREAD_CPUTIME_ID);
        __atomic_store_n(&latest, now, __ATOMIC_SEQ_CST);
    }
}

static void count_signal(int signal)
{
    own_signals++;
    __atomic_fetch_add(&signals[signal], 1, __ATOMIC_RELAXED);
}

static void count_from_now(int number)
{
    signals[number] = own_signals = 0;
    CHECK(signal(number, count_signal) != SIG_ERR);
}

static void work_until(const volatile int *count, int wanted)
{
    check_away();
    while (*count < wanted)
        work();
}

static void interval_timers(void)
{
    AWAY for (int which = ITIMER_VIRTUAL; which <= ITIMER_PROF; which++)
    {
        struct itimerval once = {.it_value.tv_usec = 10000}, often = {{0, 5000}, {0, 5000}}, left;
        int number = which == ITIMER_PROF ? SIGPROF : SIGVTALRM;
        count_from_now(number);
        CHECK_EQUAL(setitimer(which, &once, NULL), 0);
        work_until(&signals[number], 1);
        CHECK(getitimer(which, &left) == 0 && !timerisset(&left.it_value));
        /* A profiler's samples come to the thread that works. */
        CHECK_EQUAL(setitimer(which, &often, NULL), 0);
        work_until(&own_signals, 4);
        CHECK_EQUAL(setitimer(which, &(struct itimerval){.it_value.tv_sec = 100}, NULL), 0);
        work_for(30);
        CHECK(setitimer(which, &(struct itimerval){0}, &left) == 0 && left.it_value.tv_sec == 99);
    }
}

/* As gprof's start-up code does. A signal that is still on its way must not end the program. */
static void profiler_stops(void)
{
    static volatile int stopped;
    BARRIER();
    if (omp_get_thread_num() == LAST)
        work_until(&stopped, 1);
    if (omp_get_thread_num() != 0)
        return;
    for (int i = 0; i < 5; i++) {
        count_from_now(SIGPROF);
        CHECK_EQUAL(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL), 0);
        while (signals[SIGPROF] < 2)
            work();
        CHECK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0 &&
              signal(SIGPROF, SIG_DFL) != SIG_ERR);
    }
    stopped = 1;
}

static void posix_timers(void)
{
    AWAY for (int i = 0; i < 4; i++)
    {
        clockid_t clock = i % 2 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID;
        struct itimerspec setting = {.it_value.tv_nsec = 10 * MS, .it_interval.tv_nsec = 5 * MS};
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + i};
        timer_t timer;
        count_from_now(SIGRTMIN + i);
        long began = ns_of(clock);
        if (i >= 2)
            setting.it_value = after_ms(clock, 10);
        CHECK(timer_create(clock, &event, &timer) == 0 &&
              timer_settime(timer, i >= 2 ? TIMER_ABSTIME : 0, &setting, NULL) == 0);
        work_until(&signals[SIGRTMIN + i], 3);
        CHECK(ns_of(clock) - began >= 20 * MS && timer_delete(timer) == 0);
    }
}

static void sleeping(void)
{
    static volatile int woken;
    BARRIER();
    if (omp_get_thread_num() == LAST)
        work_until(&woken, 1);
    if (omp_get_thread_num() == 0) {
        struct timespec end = after_ms(CLOCK_PROCESS_CPUTIME_ID, 20);
        CHECK_EQUAL(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, TIMER_ABSTIME, &end, NULL), 0);
        CHECK(ns_of(CLOCK_PROCESS_CPUTIME_ID) >= end.tv_sec * 1000 * MS + end.tv_nsec);
        woken = 1;
    }
}

static void limit(void)
{
    AWAY
    {
        count_from_now(SIGXCPU);
        CHECK_EQUAL(setrlimit(RLIMIT_CPU, &(struct rlimit){1, RLIM_INFINITY}), 0);
        work_until(&signals[SIGXCPU], 1);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(clocks),         CASE(never_back),   CASE(interval_timers),
                                             CASE(profiler_stops), CASE(posix_timers), CASE(sleeping),
                                             NAMED_CASE(limit)};
    return RUN_CASES(cases);
}
