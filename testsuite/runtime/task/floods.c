/* Far more tasks than may exist at once: all run, and memory stays bounded. The argument is their number. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "support/check.h"

#define MAX_GROWTH_KIB 32768

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEASURES_MEMORY 0
#else
#define MEASURES_MEMORY 1
#endif

static atomic_long ran;

static long peak_kib(void)
{
    struct rusage usage;
    CHECK_EQUAL(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

static void count_one(void)
{
    atomic_fetch_add_explicit(&ran, 1, memory_order_relaxed);
}

static void independent(long count)
{
    for (long i = 0; i < count; i++) {
#pragma omp task
        count_one();
    }
}

static void serialised(long count)
{
    for (long i = 0; i < count; i++) {
#pragma omp task depend(inout : ran)
        CHECK_EQUAL(atomic_fetch_add_explicit(&ran, 1, memory_order_relaxed), i);
    }
}

/* Readers of one address, each with an address that never comes again. The array is never touched. */
static void ever_new_addresses(long count)
{
    char *addresses = malloc((size_t)count + 1);
    for (long i = 0; i < count; i++) {
#pragma omp task depend(in : ran, addresses[i]) depend(out : addresses[i + 1])
        CHECK_EQUAL(atomic_fetch_add_explicit(&ran, 1, memory_order_relaxed), i);
    }
#pragma omp taskwait
    free(addresses);
}

/* Each task makes the next and does not wait for it. */
static void chain(long count)
{
    if (count == 0)
        return;
    count_one();
#pragma omp task
    chain(count - 1);
}

/* The same behind a full queue, where tasks run as they are made and could overflow the stack. */
static void chain_behind_others(long count)
{
    independent(count / 2);
#pragma omp taskgroup
    chain(count - count / 2);
}

/* The flood ends only when a member that has been stealing from it gets past its own taskwait. */
static void waiters_leave_a_flood(void)
{
    static atomic_int begun;
    static atomic_int stop;
    ran = 0;
#pragma omp parallel num_threads(3)
#pragma omp masked
    {
#pragma omp task
        {
#pragma omp task
            for (begun = 1; !stop;)
                independent(100);
            while (!begun || ran < 100000)
                sched_yield();
        }
        while (!begun)
            sched_yield();
#pragma omp taskwait
        stop = 1;
    }
    CHECK(ran >= 100000);
}

int main(int argc, char **argv)
{
    void (*floods[])(long) = {independent, serialised, ever_new_addresses, chain, chain_behind_others};
    CHECK_EQUAL(argc, 2);
    long count = strtol(argv[1], NULL, 10);
    long before = peak_kib();
    for (size_t i = 0; i < sizeof floods / sizeof *floods; i++) {
        ran = 0;
#pragma omp parallel
#pragma omp single
        floods[i](count);
        CHECK_EQUAL(ran, count);
        CHECK(!MEASURES_MEMORY || peak_kib() - before < MAX_GROWTH_KIB);
    }
    waiters_leave_a_flood();
    return 0;
}
