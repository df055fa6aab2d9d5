/* POSIX synchronisation between nodes, and the program's own threads. */
#include <aio.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "cases.h"

enum {
    ROUNDS = 40
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_t thread;
static pthread_key_t key;
static sem_t semaphore;
static volatile long count;

static void add_slowly(void)
{
    long seen = count;
    sched_yield();
    count = seen + 1;
}

static void contend(pthread_mutex_t *lock)
{
    AT_HOME count = 0;
    BARRIER();
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQUAL(pthread_mutex_lock(lock), 0);
        add_slowly();
        CHECK_EQUAL(pthread_mutex_unlock(lock), 0);
    }
    AT_HOME CHECK(count == TEAM * ROUNDS && pthread_mutex_lock(lock) == 0);
    AWAY
    {
        struct timespec soon = after_ms(CLOCK_REALTIME, 2);
        CHECK(pthread_mutex_trylock(lock) == EBUSY && pthread_mutex_timedlock(lock, &soon) == ETIMEDOUT);
    }
    AT_HOME CHECK_EQUAL(pthread_mutex_unlock(lock), 0);
}

static void make_mutex(pthread_mutex_t *lock, int protocol, int robustness, int sharing)
{
    pthread_mutexattr_t kind;
    CHECK_EQUAL(pthread_mutexattr_init(&kind), 0);
    CHECK_EQUAL(pthread_mutexattr_setprotocol(&kind, protocol) |
                    pthread_mutexattr_setrobust(&kind, robustness) |
                    pthread_mutexattr_setpshared(&kind, sharing),
                0);
    CHECK_EQUAL(pthread_mutex_init(lock, &kind), 0);
}

static void mutexes(void)
{
    contend(&mutex);
}

static void priority_inheritance(void)
{
    static pthread_mutex_t lock;
    AWAY make_mutex(&lock, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_PRIVATE);
    contend(&lock);
}

static void *lock_and_end(void *lock)
{
    check_away();
    CHECK(pthread_mutex_lock(lock) == 0 && sem_post(&semaphore) == 0);
    nap_ms(5);
    return NULL;
}

static void outlive_owner(pthread_mutex_t *lock)
{
    AWAY CHECK(sem_init(&semaphore, 0, 0) == 0 && pthread_create(&thread, NULL, lock_and_end, lock) == 0);
    if (omp_get_thread_num() == LAST) {
        CHECK_EQUAL(sem_wait(&semaphore), 0);
        CHECK_EQUAL(pthread_mutex_lock(lock), EOWNERDEAD);
        CHECK(pthread_mutex_consistent(lock) == 0 && pthread_mutex_unlock(lock) == 0);
        CHECK_EQUAL(pthread_join(thread, NULL), 0);
    }
    contend(lock);
}

static void robust(void)
{
    static pthread_mutex_t locks[2], *shared;
    AWAY
    {
        shared = (void *)map_with(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        make_mutex(&locks[0], PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
        make_mutex(&locks[1], PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
        make_mutex(shared, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_SHARED);
    }
    outlive_owner(&locks[0]);
    outlive_owner(&locks[1]);
    outlive_owner(shared);
}

/* Makes two robust mutexes, and a child that reports what it finds once the program is gone. */
static pthread_mutex_t *watched_mutexes(void)
{
    pthread_mutex_t *locks = (void *)map_with(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    int ends[2];
    for (int i = 0; i < 2; i++)
        make_mutex(&locks[i], PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_SHARED);
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    if (fork() == 0) {
        CHECK(close(ends[1]) == 0 && read(ends[0], ends, 1) == 0);
        /* An exec may close the pipe before it marks them. */
        struct timespec deadline = after_ms(CLOCK_REALTIME, 3000);
        for (int i = 0; i < 2; i++)
            printf("%s", pthread_mutex_timedlock(&locks[i], &deadline) == EOWNERDEAD ? "told " : "untold ");
        _exit(fflush(stdout));
    }
    return locks;
}

static void *hold_all(void *locks)
{
    static pthread_mutex_t own;
    make_mutex(&own, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
    CHECK(pthread_mutex_lock(locks) == 0 && pthread_mutex_lock(&own) == 0);
    CHECK_EQUAL(pthread_mutex_lock((pthread_mutex_t *)locks + 1), 0);
    nap_ms(1);
    check_away();
    /* These take the head of its list, and a link in the middle, away from the origin. */
    CHECK(pthread_mutex_trylock(&own) == EBUSY && pthread_setspecific(key, locks) == 0);
    static pthread_mutex_t last;
    make_mutex(&last, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
    CHECK_EQUAL(pthread_mutex_lock(&last), 0);
    kill(getpid(), SIGKILL);
    return NULL;
}

static void killed_owner(void)
{
    AWAY
    {
        pthread_mutex_t *locks = watched_mutexes();
        CHECK(pthread_key_create(&key, NULL) == 0);
        CHECK(pthread_create(&thread, NULL, hold_all, locks) == 0 && pthread_join(thread, NULL) == 0);
    }
}

static timer_t storm;
static _Atomic int storm_left = 200;

static void on_storm(int signal)
{
    (void)signal;
    if (--storm_left == 0)
        timer_delete(storm);
}

/* After a storm of signals a thread stays at the origin for a while, even when it came for a system call. */
static void owner_after_storm(void)
{
    AWAY
    {
        pthread_mutex_t *locks = watched_mutexes();
        CHECK_EQUAL(pthread_mutex_lock(locks), 0);
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
        event._sigev_un._tid = gettid();
        CHECK(signal(SIGUSR1, on_storm) != SIG_ERR && timer_create(CLOCK_MONOTONIC, &event, &storm) == 0);
        CHECK_EQUAL(timer_settime(storm, 0, &(struct itimerspec){{0, 20000}, {0, 20000}}, NULL), 0);
        while (storm_left > 0)
            node_now();
        node_now();
        getppid();
        CHECK_EQUAL(pthread_mutex_lock(locks + 1), 0);
        kill(getpid(), SIGKILL);
    }
}

static struct {
    _Alignas(PAGE) pthread_mutex_t lock;
    _Atomic long writes;
} contested;
static _Atomic long *_Atomic beside_list;

static void lock_at_home(pthread_mutex_t *locks)
{
    static _Thread_local _Atomic long own;
    make_mutex(&contested.lock, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
    CHECK(pthread_mutex_lock(locks) == 0 && pthread_mutex_lock(&contested.lock) == 0);
    CHECK_EQUAL(pthread_mutex_lock(locks + 1), 0);
    beside_list = &own;
}

static void *hold_at_home(void *locks)
{
    lock_at_home(locks);
    for (;;)
        pause();
    return NULL;
}

/* Starts a process that sends the program a signal, once its number is stored in the result. */
static _Atomic int *start_killer(void)
{
    _Atomic int *number = (void *)map_with(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    pid_t parent = getpid();
    if (fork() == 0) {
        while (!*number && getppid() == parent)
            nap_ms(1);
        _exit(*number && kill(parent, *number));
    }
    return number;
}

static volatile int zero;

/* These endings make no system call. */
static void end_by_signal(const char *ending, _Atomic int *killer)
{
    if (strcmp(ending, "division") == 0)
        zero = 100 / zero;
    if (strcmp(ending, "illegal") == 0)
        __builtin_trap();
    if (strcmp(ending, "terminated") == 0 || strcmp(ending, "sent_segv") == 0)
        *killer = *ending == 't' ? SIGTERM : SIGSEGV;
}

static void *kill_and_exit(void *unused)
{
    (void)unused;
    kill(getpid(), SIGTERM);
    _exit(0);
}

/* The owner runs at the origin and makes no system call, while another node takes the pages of its list. */
static void running_owner(void)
{
    static pthread_mutex_t *locks;
    static _Atomic int *killer;
    const char *ending = getenv("ENDING");
    CHECK(ending);
    AT_HOME locks = watched_mutexes(), killer = start_killer();
    AWAY
    {
        while (!beside_list)
            continue;
        for (;; contested.writes++)
            ++*beside_list;
    }
    while (omp_get_thread_num() != 0)
        pause();
    lock_at_home(locks);
    /* Long enough for several of the kernel's ticks. */
    for (volatile long i = 0; i < 100000000 || contested.writes == 0; i++)
        continue;
    end_by_signal(ending, killer);
    for (;;)
        continue;
}

/* The owner sleeps at the origin, while another node keeps taking the pages of its list. */
static void bystanding_owner(void)
{
    const char *ending = getenv("ENDING");
    CHECK(ending);
    static _Atomic int *killer;
    AT_HOME killer = start_killer();
    AT_HOME CHECK_EQUAL(pthread_create(&thread, NULL, hold_at_home, watched_mutexes()), 0);
    while (!beside_list)
        nap_ms(1);
    AWAY for (;; contested.writes++)++ *beside_list;
    while (omp_get_thread_num() != 0 || contested.writes == 0)
        nap_ms(1);
    nap_ms(20);
    if (strcmp(ending, "abort") == 0)
        abort();
    if (strcmp(ending, "kill") == 0)
        kill(getpid(), SIGTERM);
    if (strcmp(ending, "crash") == 0)
        *(volatile char *)map_with(PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1) = 1;
    if (strcmp(ending, "thread_kill") == 0)
        CHECK(pthread_create(&thread, NULL, kill_and_exit, NULL) == 0 && pthread_join(thread, NULL) == 0);
    int ends[2];
    if (strcmp(ending, "pipe") == 0)
        CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0 &&
              write(ends[1], "", 1) == 1);
    if (strcmp(ending, "bad_stack") == 0) {
        stack_t stack = {.ss_sp = map_with(MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1), .ss_size = MIB};
        struct sigaction action = {.sa_handler = on_storm, .sa_flags = SA_ONSTACK};
        CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0 &&
              raise(SIGUSR1) == 0);
    }
    end_by_signal(ending, killer);
    while (*killer)
        pause();
    /* The blocked signals include those by which a job fetches pages. */
    sigset_t all;
    if (strcmp(ending, "blocked_exec") == 0)
        CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    if (strstr(ending, "exec"))
        execlp("true", "true", (char *)NULL);
    _exit(0);
}

/* A mutex that other processes can reach changes nothing else about fatal signals. */
static void signals_of_an_owner(void)
{
    AWAY
    {
        pthread_mutex_t *lock =
            (void *)map_with(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        make_mutex(lock, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_SHARED);
        CHECK_EQUAL(pthread_mutex_lock(lock), 0);
        CHECK(signal(SIGTERM, SIG_IGN) == SIG_DFL && raise(SIGTERM) == 0);
        CHECK(signal(SIGTERM, SIG_DFL) == SIG_IGN);
        /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
        pid_t child = vfork();
        if (child == 0)
            _exit(kill(getpid(), SIGTERM));
        /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
        CHECK_EQUAL(status_of(child), SIGTERM);
        if ((child = fork()) == 0)
            _exit(raise(SIGTERM));
        CHECK_EQUAL(status_of(child), SIGTERM);
        sigset_t set;
        CHECK(sigemptyset(&set) == 0 && sigaddset(&set, SIGTERM) == 0);
        CHECK(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0 && raise(SIGTERM) == 0);
        CHECK(sigwaitinfo(&set, NULL) == SIGTERM && pthread_sigmask(SIG_UNBLOCK, &set, NULL) == 0);
        CHECK_EQUAL(pthread_mutex_unlock(lock), 0);
    }
}

static void conditions(void)
{
    AT_HOME count = 0;
    BARRIER();
    int me = omp_get_thread_num();
    CHECK_EQUAL(pthread_mutex_lock(&mutex), 0);
    for (int i = 0; i < ROUNDS; i++) {
        struct timespec late = after_ms(CLOCK_MONOTONIC, 100000);
        while (count % TEAM != me)
            CHECK_EQUAL(i % 2 ? pthread_cond_wait(&condition, &mutex)
                              : pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &late),
                        0);
        count++;
        CHECK_EQUAL(pthread_cond_broadcast(&condition), 0);
    }
    CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0);
    AWAY
    {
        struct timespec soon = after_ms(CLOCK_REALTIME, 2);
        int result = pthread_mutex_lock(&mutex);
        while (result == 0)
            result = pthread_cond_timedwait(&condition, &mutex, &soon);
        CHECK(result == ETIMEDOUT && pthread_mutex_unlock(&mutex) == 0 && count == TEAM * ROUNDS);
    }
}

static void readers_and_writers(void)
{
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    AT_HOME count = 0;
    BARRIER();
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQUAL(pthread_rwlock_wrlock(&lock), 0);
        add_slowly();
        add_slowly();
        CHECK(pthread_rwlock_unlock(&lock) == 0 && pthread_rwlock_rdlock(&lock) == 0);
        CHECK(count % 2 == 0 && pthread_rwlock_unlock(&lock) == 0);
    }
    AWAY CHECK_EQUAL(count, 2 * TEAM * ROUNDS);
}

static void semaphores_and_barriers(void)
{
    static pthread_barrier_t barrier;
    AWAY CHECK(sem_init(&semaphore, 0, 1) == 0 && pthread_barrier_init(&barrier, NULL, TEAM) == 0);
    AT_HOME count = 0;
    BARRIER();
    for (int i = 1; i <= ROUNDS; i++) {
        CHECK_EQUAL(sem_wait(&semaphore), 0);
        add_slowly();
        CHECK_EQUAL(sem_post(&semaphore), 0);
        pthread_barrier_wait(&barrier);
        CHECK(count >= i * TEAM);
    }
    struct timespec soon = after_ms(CLOCK_REALTIME, 2);
    AWAY CHECK_EQUAL(sem_trywait(&semaphore), 0), CHECK_ERROR(sem_timedwait(&semaphore, &soon), ETIMEDOUT);
}

static void run_once(void)
{
    nap_ms(5);
    count++;
}

static void once(void)
{
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    AT_HOME count = 0;
    BARRIER();
    CHECK(pthread_once(&control, run_once) == 0 && count == 1);
}

static void note_end(void *unused)
{
    (void)unused;
    __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
}

static void *wait_for_ever(void *way)
{
    check_away();
    pthread_cleanup_push(note_end, NULL);
    CHECK_EQUAL(sem_post(&semaphore), 0);
    sem_t never;
    if ((long)way == 0 && sem_init(&never, 0, 0) == 0)
        sem_wait(&never);
    if ((long)way == 1)
        pause();
    /* NOLINTNEXTLINE(cert-pos47-c): this is what is tested. */
    if ((long)way == 2 && pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL) == 0)
        for (;;)
            __asm__ volatile("");
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancellation(void)
{
    AT_HOME count = sem_init(&semaphore, 0, 0);
    for (long way = 0; way < 3; way++) {
        void *result = NULL;
        AWAY CHECK_EQUAL(pthread_create(&thread, NULL, wait_for_ever, (void *)way), 0);
        AT_HOME CHECK_EQUAL(sem_wait(&semaphore), 0), nap_ms(5), CHECK_EQUAL(pthread_cancel(thread), 0);
        BETWEEN CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && count == way + 1);
    }
}

static void *set_key(void *value)
{
    CHECK(!pthread_getspecific(key) && pthread_setspecific(key, value) == 0);
    return value;
}

/* Slots, stacks and thread ids are used again at once. */
static void many_threads(void)
{
    AWAY count = pthread_key_create(&key, note_end);
    BARRIER();
    for (int i = 0; i < 10; i++) {
        pthread_t own[3];
        char marks[3] = {0};
        void *result;
        for (int j = 0; j < 3; j++)
            CHECK_EQUAL(pthread_create(&own[j], NULL, set_key, &marks[j]), 0);
        for (int j = 0; j < 3; j++)
            CHECK(pthread_join(own[j], &result) == 0 && result == &marks[j]);
    }
    AWAY CHECK_EQUAL(count, TEAM * 30);
}

static void run_on_timer(union sigval value)
{
    CHECK_EQUAL(sem_post(value.sival_ptr), 0);
}

static void threads_of_libc(void)
{
    static char bytes[16 * PAGE];
    AWAY
    {
        timer_t timer;
        struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                                 .sigev_notify_function = run_on_timer,
                                 .sigev_value.sival_ptr = &semaphore};
        struct itimerspec soon = {.it_value.tv_nsec = 1000};
        CHECK(sem_init(&semaphore, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        CHECK(timer_settime(timer, 0, &soon, NULL) == 0 && sem_wait(&semaphore) == 0);
        struct aiocb request = {
            .aio_fildes = filled_file(sizeof bytes, 1), .aio_buf = bytes, .aio_nbytes = sizeof bytes};
        CHECK(aio_read(&request) == 0 && aio_suspend(&(const struct aiocb *){&request}, 1, NULL) == 0);
        CHECK(is_filled(bytes, sizeof bytes, 1));
    }
    /* libc has every thread make this call. */
    BETWEEN CHECK_EQUAL(setegid(getegid()), 0);
}

static void own_stack(void)
{
    static const int kinds[] = {MAP_PRIVATE, MAP_SHARED};
    AWAY for (int i = 0; i < 2; i++)
    {
        pthread_attr_t attributes;
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        char *stack = map_with(MIB, PROT_READ | PROT_WRITE, kinds[i] | MAP_ANONYMOUS, -1);
        CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, MIB) == 0);
        CHECK_EQUAL(
            pthread_create(&thread, &attributes, (void *(*)(void *))(void *)pthread_mutex_lock, &lock), 0);
        CHECK(pthread_join(thread, NULL) == 0 && pthread_mutex_trylock(&lock) == EBUSY);
    }
}

static void *run_team(void *sum)
{
    int total = 0;
    check_away();
#pragma omp parallel for num_threads(2) reduction(+ : total)
    for (int i = 1; i <= 100; i++)
        total += i;
    *(int *)sum = total;
    return NULL;
}

static void team_in_own_thread(void)
{
    int sum = 0;
    AWAY CHECK(pthread_create(&thread, NULL, run_team, &sum) == 0 && pthread_join(thread, NULL) == 0 &&
               sum == 5050);
}

static int end_with_seven(void *unused)
{
    (void)unused;
    return 7;
}

static void clone_calls(void)
{
    static char stack[16 * PAGE];
    AWAY
    {
        int descriptor = -1, tid = 0;
        struct clone_args arguments = {.flags = CLONE_PIDFD | CLONE_PARENT_SETTID,
                                       .pidfd = (uintptr_t)&descriptor,
                                       .parent_tid = (uintptr_t)&tid,
                                       .exit_signal = SIGCHLD};
        long child = syscall(SYS_clone3, &arguments, sizeof arguments);
        if (child == 0)
            _exit(7);
        /* A container may refuse the call. */
        if (child > 0 || nodes > 1) {
            CHECK(tid == child && close(descriptor) == 0 && WEXITSTATUS(status_of(tid)) == 7);
            CHECK_ERROR(syscall(SYS_clone3, &arguments, 8), EINVAL);
        }
        child = clone(end_with_seven, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD,
                      NULL, &descriptor);
        CHECK(WEXITSTATUS(status_of((pid_t)child)) == 7 && close(descriptor) == 0);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(mutexes),
        CASE(priority_inheritance),
        CASE(robust),
        CASE(signals_of_an_owner),
        CASE(conditions),
        CASE(readers_and_writers),
        CASE(semaphores_and_barriers),
        CASE(once),
        CASE(cancellation),
        CASE(many_threads),
        CASE(own_stack),
        CASE(team_in_own_thread),
        CASE(threads_of_libc),
        CASE(clone_calls),
        NAMED_CASE(killed_owner),
        NAMED_CASE(bystanding_owner),
        NAMED_CASE(running_owner),
        NAMED_CASE(owner_after_storm),
    };
    return RUN_CASES(cases);
}
