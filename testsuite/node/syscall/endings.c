/* Ways for a thread on another node to end the program. endings.sh checks what becomes of the job. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

#include "cases.h"

static int *volatile nowhere;
static volatile int zero;

static void say_goodbye(void)
{
    (void)printf(" goodbye");
}

static void by_exit(void)
{
    BETWEEN CHECK(atexit(say_goodbye) == 0 && printf("buffered") > 0);
    AWAY exit(3);
}

static void by_quick_exit(void)
{
    BETWEEN CHECK(atexit(say_goodbye) == 0 && printf("buffered") > 0);
    AWAY _exit(4);
}

static void by_abort(void)
{
    AWAY abort();
}

static void by_termination(void)
{
    AWAY CHECK_EQUAL(raise(SIGTERM), 0);
}

static void null_pointer(void)
{
    AWAY *nowhere = 1;
}

static void constant_written(void)
{
    AWAY *(volatile char *)"constant" = 1;
}

static void null_call(void)
{
    AWAY((void (*)(void))nowhere)();
}

static void division(void)
{
    AWAY zero = 100 / zero;
}

static void illegal(void)
{
    AWAY __builtin_trap();
}

static void breakpoint(void)
{
    AWAY __asm__ volatile("int3");
}

static void beyond_file(void)
{
    AWAY zero = (unsigned char)map_with(2 * PAGE, PROT_READ, MAP_PRIVATE, filled_file(1, 0))[PAGE];
}

static void overflow(void)
{
    AWAY for (;;) * (volatile char *)__builtin_alloca(1000 + zero) = 1;
}

static void raise_again(int number)
{
    CHECK(write(1, "handled", 7) == 7 && signal(number, SIG_DFL) != SIG_ERR && raise(number) == 0);
}

/* The handler has no stack to run on. */
static void overflow_with_handler(void)
{
    AWAY CHECK(signal(SIGSEGV, raise_again) != SIG_ERR);
    overflow();
}

static void handled_first(void)
{
    AWAY CHECK(signal(SIGSEGV, raise_again) != SIG_ERR);
    null_pointer();
}

static void blocked(void)
{
    sigset_t all;
    CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    division();
}

static void several_at_once(void)
{
    BARRIER();
    if (nodes == 1 || node_now() != 0)
        *nowhere = 1;
    BARRIER();
}

static void *outlive(void *first)
{
    check_away();
    CHECK(pthread_join(*(pthread_t *)first, NULL) == 0 && printf("outlived") > 0);
    exit(5);
}

static pthread_t first;

static void first_thread_ends(void)
{
    pthread_t thread;
    AWAY CHECK_EQUAL(pthread_create(&thread, NULL, outlive, &first), 0);
}

static void holding_robust_mutex(void)
{
    AWAY
    {
        pthread_mutex_t *lock =
            (void *)map_with(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
        pthread_mutexattr_t kind;
        CHECK(pthread_mutexattr_init(&kind) == 0 &&
              pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST) == 0);
        CHECK(pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED) == 0 &&
              pthread_mutex_init(lock, &kind) == 0);
        CHECK_EQUAL(pthread_mutex_lock(lock), 0);
        struct timespec late = after_ms(CLOCK_REALTIME, 30000);
        if (fork() == 0 && pthread_mutex_timedlock(lock, &late) == EOWNERDEAD)
            (void)printf("inherited");
        /* This takes the page of the thread's list of mutexes away from the origin. */
        CHECK_EQUAL(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL), 0);
        exit(0);
    }
}

static void every_thread_ends(void)
{
    BARRIER();
    syscall(SYS_exit, 6);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        NAMED_CASE(by_exit),
        NAMED_CASE(by_quick_exit),
        NAMED_CASE(by_abort),
        NAMED_CASE(by_termination),
        NAMED_CASE(null_pointer),
        NAMED_CASE(constant_written),
        NAMED_CASE(null_call),
        NAMED_CASE(division),
        NAMED_CASE(illegal),
        NAMED_CASE(breakpoint),
        NAMED_CASE(beyond_file),
        NAMED_CASE(overflow),
        NAMED_CASE(overflow_with_handler),
        NAMED_CASE(handled_first),
        NAMED_CASE(blocked),
        NAMED_CASE(several_at_once),
        NAMED_CASE(first_thread_ends),
        NAMED_CASE(every_thread_ends),
        NAMED_CASE(holding_robust_mutex),
    };
    first = pthread_self();
    RUN_CASES(cases);
    CHECK_TEXT(argv[2], "first_thread_ends");
    pthread_exit(NULL);
}
