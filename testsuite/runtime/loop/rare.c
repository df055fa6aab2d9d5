/* Combinations of clauses that have entry points of their own. Needs OMP_CANCELLATION=true. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "support/check.h"

typedef unsigned long long ull;

bool GOMP_loop_ull_static_start(bool, ull, ull, ull, ull, ull *, ull *);
bool GOMP_loop_ull_static_next(ull *, ull *);
void GOMP_loop_end(void);

#define COUNT 40
#define TOTAL (COUNT * (COUNT - 1) / 2)

/* Unknown to the compiler, which would otherwise use the signed entry points for both types. */
static volatile unsigned limit = COUNT;
static volatile ull wide_limit = COUNT;

/* clang-format off */
#define IN_ORDER_WITH_TASK_REDUCTION(name, type, count)                                                      \
    static void name(void)                                                                                   \
    {                                                                                                        \
        type end = (count), next = 0, sum = 0;                                                               \
        _Pragma("omp parallel")                                                                              \
        {                                                                                                    \
            _Pragma("omp for ordered schedule(dynamic, 3) reduction(task, + : sum)")                         \
            for (type i = 0; i < end; i++) {                                                                 \
                _Pragma("omp task in_reduction(+ : sum)")                                                    \
                sum += i;                                                                                    \
                _Pragma("omp ordered")                                                                       \
                CHECK_EQUAL(next++, i);                                                                      \
            }                                                                                                \
            _Pragma("omp for ordered(1) schedule(dynamic, 3) reduction(task, + : sum)")                      \
            for (type i = 1; i < end; i++) {                                                                 \
                _Pragma("omp task in_reduction(+ : sum)")                                                    \
                sum += i;                                                                                    \
                _Pragma("omp ordered depend(sink : i - 1)")                                                  \
                CHECK_EQUAL(++next, end + i);                                                                \
                _Pragma("omp ordered depend(source)")                                                        \
            }                                                                                                \
        }                                                                                                    \
        CHECK_EQUAL(sum, 2 * TOTAL);                                                                         \
    }
/* clang-format on */

IN_ORDER_WITH_TASK_REDUCTION(signed_loops, long, limit)
IN_ORDER_WITH_TASK_REDUCTION(unsigned_loops, ull, wide_limit)

/* GCC divides such a loop inline; other compilers may ask. */
static void unsigned_static_loop(void)
{
    ull sum = 0;
#pragma omp parallel reduction(+ : sum)
    {
        ull begin, end;
        for (bool more = GOMP_loop_ull_static_start(true, 0, COUNT, 1, 1, &begin, &end); more;
             more = GOMP_loop_ull_static_next(&begin, &end)) {
            CHECK_EQUAL(begin % omp_get_num_threads(), omp_get_thread_num());
            CHECK_EQUAL(end, begin + 1);
            sum += begin;
        }
        GOMP_loop_end();
    }
    CHECK_EQUAL(sum, TOTAL);
}

/* The barrier that ends a loop or sections is a cancellation point. Thread 0 cancels before construct
 * `skipped`, so nobody gets past that one. */
static void cancellable_ends(int skipped)
{
    int passed = 0;
#pragma omp parallel
    {
#pragma omp cancel parallel if (skipped == 0 && omp_get_thread_num() == 0)
#pragma omp for schedule(dynamic)
        for (int i = 0; i < COUNT; i++)
            continue;
#pragma omp atomic
        passed++;
#pragma omp barrier
#pragma omp cancel parallel if (skipped == 1 && omp_get_thread_num() == 0)
#pragma omp sections
        {
            CHECK(skipped > 0);
        }
#pragma omp atomic
        passed++;
    }
    CHECK_EQUAL(passed, skipped * omp_get_max_threads());
}

#define COPY_LENGTH 8192
#define CANCELLED_ROUNDS 200

/* Thread 0 never comes to the reduction. With a barrier inside, the others skip its end. */
static void cancelled_reductions(bool inside)
{
    static long sums[COPY_LENGTH];
    atomic_int committed = 1;
#pragma omp parallel
    {
        while (omp_get_thread_num() == 0 && committed < omp_get_num_threads())
            sched_yield();
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
        committed++;
        if (inside) {
#ifndef __clang__
#pragma omp scope reduction(task, + : sums)
#endif
            {
#pragma omp barrier
            }
        }
#pragma omp for reduction(task, + : sums)
        for (int i = 0; i < COUNT; i++)
            sums[i]++;
    }
}

static long peak_kib(void)
{
    struct rusage usage;
    CHECK_EQUAL(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

/* The bound leaves room for what each thread's arena keeps, and for a sanitizer's shadow of that. */
static void cancelled_reductions_are_freed(bool inside)
{
    cancelled_reductions(inside);
    long before = peak_kib();
    for (int round = 0; round < CANCELLED_ROUNDS; round++)
        cancelled_reductions(inside);
    long block_kib = omp_get_max_threads() * (long)sizeof(long) * COPY_LENGTH / 1024;
    CHECK(peak_kib() - before < block_kib * CANCELLED_ROUNDS / 2);
}

int main(void)
{
    CHECK(omp_get_cancellation());
    signed_loops();
    unsigned_loops();
    unsigned_static_loop();
    for (int skipped = 0; skipped <= 2; skipped++)
        cancellable_ends(skipped);
    cancelled_reductions_are_freed(false);
    cancelled_reductions_are_freed(true);
    return 0;
}
