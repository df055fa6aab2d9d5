/* Signals for threads that are on other nodes. */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "cases.h"

enum {
    QUEUED = 20
};

static pthread_t target;
static _Atomic int caught;
static _Atomic pthread_t catcher;
static _Atomic bool over;
static int values[QUEUED];

static void note(int signal, siginfo_t *info, void *context)
{
    (void)context;
    CHECK_EQUAL(info->si_signo, signal);
    catcher = pthread_self();
    values[caught % QUEUED] = info->si_value.sival_int;
    caught++;
}

static void catch_with(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK_EQUAL(sigaction(signal, &action, NULL), 0);
    caught = 0;
    over = false;
    target = pthread_self();
}

static sigset_t change_mask(int how, int signal)
{
    sigset_t set, old;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK_EQUAL(pthread_sigmask(how, &set, &old), 0);
    return old;
}

static bool is_blocked(int signal)
{
    sigset_t set;
    return pthread_sigmask(SIG_BLOCK, NULL, &set) == 0 && sigismember(&set, signal);
}

static void spin_until(int count)
{
    while (caught < count)
        continue;
}

static bool is_sender(void)
{
    return omp_get_thread_num() == 0;
}

static void to_a_busy_thread(void)
{
    static const int signals[] = {SIGUSR1, SIGFPE, SIGSEGV, SIGBUS, SIGSYS, 64};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        AWAY catch_with(signals[i], note, 0);
        AWAY spin_until(1), CHECK(pthread_equal(catcher, pthread_self()));
        if (is_sender())
            CHECK_EQUAL(pthread_kill(target, signals[i]), 0);
        AWAY CHECK(raise(signals[i]) == 0 && caught == 2);
        AWAY change_mask(SIG_BLOCK, signals[i]), CHECK(raise(signals[i]) == 0 && caught == 2);
        AWAY change_mask(SIG_UNBLOCK, signals[i]), CHECK_EQUAL(caught, 3);
        AWAY CHECK(signal(signals[i], SIG_IGN) != SIG_ERR && raise(signals[i]) == 0);
    }
}

static void to_a_thread_in_a_barrier(void)
{
    AWAY catch_with(SIGUSR1, note, 0);
    AT_HOME nap_ms(10), CHECK_EQUAL(pthread_kill(target, SIGUSR1), 0), spin_until(1);
    AWAY CHECK(pthread_equal(catcher, pthread_self()));
}

static void timers(void)
{
    change_mask(SIG_BLOCK, SIGALRM);
    AWAY
    {
        catch_with(SIGALRM, note, 0);
        change_mask(SIG_UNBLOCK, SIGALRM);
        CHECK(alarm(100) == 0 && alarm(0) > 90);
        CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL), 0);
        spin_until(5);
        CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
        CHECK(pthread_equal(catcher, pthread_self()));
    }
    BARRIER();
    change_mask(SIG_UNBLOCK, SIGALRM);
}

static volatile sig_atomic_t ticks;

static void count_tick(int signal)
{
    (void)signal;
    ticks++;
}

static void ask_origin(int signal)
{
    (void)signal;
    getppid();
}

/* Signals come faster than a thread can travel, and it still gets on. */
static void fast_timer(void)
{
    change_mask(SIG_BLOCK, SIGALRM);
    for (int calls = 0; calls < 2; calls++)
        AWAY
        {
            CHECK(signal(SIGALRM, calls ? ask_origin : count_tick) != SIG_ERR);
            change_mask(SIG_UNBLOCK, SIGALRM);
            CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL), 0);
            for (volatile int i = 0; i < 3000000; i++)
                if (i % 300000 == 0)
                    getppid();
            CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
            CHECK(ticks > 0);
        }
    BARRIER();
    change_mask(SIG_UNBLOCK, SIGALRM);
}

static void pester(void)
{
    while (!over) {
        CHECK_EQUAL(pthread_kill(target, SIGUSR1), 0);
        nap_ms(1);
    }
}

/* Signals land in faults, in system calls and in moves, and nothing is lost or done twice. */
static void storm(void)
{
    static char bytes[16 * PAGE];
    AWAY catch_with(SIGUSR1, note, SA_RESTART);
    AWAY
    {
        int file = filled_file(0, 0), rounds = 0;
        for (; caught < 30; rounds++) {
            fill(bytes, sizeof bytes, rounds);
            CHECK_EQUAL(write(file, bytes, 10), 10);
            CHECK_EQUAL(madvise(map_fresh(PAGE), PAGE, MADV_DONTNEED), 0);
            CHECK(is_filled(bytes, sizeof bytes, rounds));
        }
        CHECK_EQUAL(lseek(file, 0, SEEK_CUR), 10 * rounds);
        over = true;
    }
    if (is_sender())
        pester();
}

static void interruptions(void)
{
    int ends[2];
    char byte;
    sem_t never;
    AWAY catch_with(SIGUSR1, note, 0);
    AWAY
    {
        struct timespec time = {.tv_sec = 1000}, late = after_ms(CLOCK_REALTIME, 1000000);
        CHECK(pipe(ends) == 0 && sem_init(&never, 0, 0) == 0);
        CHECK_ERROR(read(ends[0], &byte, 1), EINTR);
        CHECK_ERROR(nanosleep(&time, &time), EINTR);
        CHECK(time.tv_sec > 900);
        CHECK_ERROR(pause(), EINTR);
        CHECK_ERROR(sem_timedwait(&never, &late), EINTR);
        CHECK_ERROR(sem_wait(&never), EINTR);
        over = true;
    }
    if (is_sender())
        pester();
}

static void pester_thrice(void)
{
    for (int i = 0, before = caught; i < 3; i++) {
        nap_ms(2);
        CHECK_EQUAL(pthread_kill(target, SIGUSR1), 0);
        spin_until(before + i + 1);
    }
}

static void restarts(void)
{
    static int ends[2];
    static sem_t semaphore;
    char byte;
    AWAY catch_with(SIGUSR1, note, SA_RESTART), CHECK(pipe(ends) == 0 && sem_init(&semaphore, 0, 0) == 0);
    AWAY CHECK(read(ends[0], &byte, 1) == 1 && sem_wait(&semaphore) == 0);
    if (is_sender()) {
        pester_thrice();
        CHECK_EQUAL(write(ends[1], "x", 1), 1);
        pester_thrice();
        CHECK_EQUAL(sem_post(&semaphore), 0);
    }
}

static void suspend_and_wait(void)
{
    sigset_t set;
    AWAY catch_with(SIGUSR2, note, 0), set = change_mask(SIG_BLOCK, SIGUSR2);
    AWAY CHECK_ERROR(sigsuspend(&set), EINTR), CHECK(caught == 1 && is_blocked(SIGUSR2));
    if (is_sender())
        CHECK_EQUAL(pthread_kill(target, SIGUSR2), 0);
    AT_HOME CHECK_EQUAL(pthread_kill(target, SIGUSR2), 0);
    AWAY
    {
        int signal = 0;
        CHECK(sigpending(&set) == 0 && sigismember(&set, SIGUSR2));
        CHECK(sigwait(&set, &signal) == 0 && signal == SIGUSR2 && caught == 1);
        change_mask(SIG_UNBLOCK, SIGUSR2);
    }
}

static void queued_in_order(void)
{
    AWAY catch_with(SIGRTMIN, note, 0), change_mask(SIG_BLOCK, SIGRTMIN);
    AT_HOME for (int i = 0; i < QUEUED / 2; i++)
        CHECK_EQUAL(pthread_sigqueue(target, SIGRTMIN, (union sigval){i}), 0);
    AWAY change_mask(SIG_UNBLOCK, SIGRTMIN), CHECK_EQUAL(caught, QUEUED / 2);
    AWAY spin_until(QUEUED);
    for (int i = QUEUED / 2; is_sender() && i < QUEUED; i++)
        CHECK_EQUAL(pthread_sigqueue(target, SIGRTMIN, (union sigval){i}), 0);
    AWAY for (int i = 0; i < QUEUED; i++) CHECK_EQUAL(values[i], i);
}

static volatile int turns[2];

static void check_turn(int signal, siginfo_t *info, void *context)
{
    (void)context;
    CHECK_EQUAL(info->si_value.sival_int, turns[signal - SIGRTMIN]++);
}

/* They arrive while the thread is inside the library, and while earlier ones wait. */
static void stream_in_order(void)
{
    enum {
        STREAM = 2000
    };
    AT_HOME
    {
        catch_with(SIGRTMIN, check_turn, 0);
        catch_with(SIGRTMIN + 1, check_turn, 0);
        CHECK(signal(SIGCHLD, SIG_DFL) != SIG_ERR);
        pid_t parent = getpid(), child = fork();
        for (int i = 0; child == 0 && i < STREAM; i++) {
            siginfo_t info = {.si_signo = SIGRTMIN + i % 2, .si_code = SI_QUEUE};
            info.si_value.sival_int = i / 2;
            while (syscall(SYS_rt_tgsigqueueinfo, parent, parent, info.si_signo, &info) != 0)
                CHECK_EQUAL(errno, EAGAIN);
            if (i % 16 == 0)
                sched_yield();
        }
        if (child == 0)
            _exit(0);
        while (turns[0] + turns[1] < STREAM)
            is_blocked(SIGRTMIN);
        CHECK_EQUAL(status_of(child), 0);
    }
}

static void blocked_fault_signal(int signal)
{
    sigset_t set, pending;
    siginfo_t info;
    sigemptyset(&set);
    sigaddset(&set, signal);
    change_mask(SIG_BLOCK, signal);
    AWAY catch_with(signal, note, 0), CHECK_EQUAL(kill(getpid(), signal), 0);
    BETWEEN
    {
        while (sigpending(&pending) == 0 && !sigismember(&pending, signal))
            nap_ms(1);
        CHECK(sigwaitinfo(&set, &info) == signal && info.si_pid == getpid());
        CHECK_ERROR(sigtimedwait(&set, NULL, &(struct timespec){0}), EAGAIN);
    }
    AWAY CHECK_EQUAL(sigwaitinfo(&set, NULL), signal);
    if (is_sender())
        nap_ms(2), CHECK_EQUAL(kill(getpid(), signal), 0);
    /* One for the process goes to the thread that takes it, and one for a thread waits for that one. */
    AWAY change_mask(SIG_UNBLOCK, signal);
    AT_HOME CHECK(pthread_sigqueue(pthread_self(), signal, (union sigval){0}) == 0 &&
                  kill(getpid(), signal) == 0);
    AWAY spin_until(1), CHECK(catcher == pthread_self());
    AT_HOME
    {
        sigemptyset(&set);
        CHECK_ERROR(sigsuspend(&set), EINTR);
        CHECK(caught == 2 && catcher == pthread_self() && is_blocked(signal));
    }
    BARRIER();
    change_mask(SIG_UNBLOCK, signal);
}

static void blocked_fault_signals(void)
{
    blocked_fault_signal(SIGSEGV);
    blocked_fault_signal(SIGBUS);
    blocked_fault_signal(SIGSYS);
}

static sigjmp_buf escape;
static char other_stack[64 * PAGE];

static void jump_out(int signal, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    stack_t stack;
    CHECK((size_t)((char *)&stack - other_stack) < sizeof other_stack && is_blocked(signal));
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_ONSTACK);
    siglongjmp(escape, signal);
}

static int descend(int depth)
{
    volatile char frame[PAGE];
    frame[0] = 1;
    return depth ? descend(depth - 1) + frame[0] : 0;
}

static void survive_overflow(void)
{
    AWAY
    {
        CHECK_EQUAL(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL), 0);
        catch_with(SIGSEGV, jump_out, SA_ONSTACK);
        if (!sigsetjmp(escape, 1))
            CHECK_EQUAL(descend(1 << 30), -1);
        CHECK(!is_blocked(SIGSEGV));
        check_away();
        catch_with(SIGFPE, jump_out, SA_ONSTACK | SA_RESETHAND);
        volatile int zero = 0;
        if (!sigsetjmp(escape, 1))
            CHECK_EQUAL(100 / zero, -1); /* NOLINT(clang-analyzer-core.DivideZero) */
        CHECK(signal(SIGFPE, SIG_DFL) == SIG_DFL &&
              sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    }
}

static void child_and_pipe(void)
{
    AWAY
    {
        catch_with(SIGCHLD, note, SA_RESTART);
        pid_t child = fork();
        if (child == 0)
            _exit(3);
        spin_until(1);
        CHECK_EQUAL(WEXITSTATUS(status_of(child)), 3);
        int ends[2];
        catch_with(SIGPIPE, note, 0);
        CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
        CHECK_ERROR(write(ends[1], "x", 1), EPIPE);
        CHECK_EQUAL(caught, 1);
    }
}

static void *end_at_once(void *unused)
{
    change_mask(SIG_UNBLOCK, SIGUSR2);
    return unused;
}

/* A signal for the process must not end with the thread that the kernel chose for it. */
static void while_threads_end(void)
{
    change_mask(SIG_BLOCK, SIGUSR2);
    AWAY catch_with(SIGUSR2, note, SA_RESTART);
    AWAY for (pthread_t thread; !over;)
        CHECK(pthread_create(&thread, NULL, end_at_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
    for (int i = 0; is_sender() && i < 60; i++) {
        CHECK_EQUAL(kill(getpid(), SIGUSR2), 0);
        while (caught == i)
            usleep(50);
        over = i == 59;
    }
    BARRIER();
    change_mask(SIG_UNBLOCK, SIGUSR2);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(to_a_busy_thread),
        CASE(to_a_thread_in_a_barrier),
        CASE(timers),
        CASE(fast_timer),
        CASE(storm),
        CASE(interruptions),
        CASE(restarts),
        CASE(suspend_and_wait),
        CASE(queued_in_order),
        CASE(survive_overflow),
        CASE(while_threads_end),
        CASE(child_and_pipe),
        CASE(stream_in_order),
        CASE(blocked_fault_signals),
    };
    return RUN_CASES(cases);
}
