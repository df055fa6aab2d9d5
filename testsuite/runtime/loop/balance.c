/* In a team of one group, no chunk of a dynamic loop waits behind a slow one while a thread is free, however
 * quick the chunks before it were, in this run of the loop or in earlier ones. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support/check.h"

enum {
    LONG = 20000,
    SHORT = 41,
    QUICK_RUNS = 20,
    NONE = -1
};

/* Iteration `slow` ends only when iteration `awaited` has run. */
static void run(int count, int slow, int awaited)
{
    atomic_int has_run = 0;
    int last = NONE;
#pragma omp parallel for schedule(dynamic) lastprivate(last)
    for (int i = 0; i < count; i++) {
        if (i == awaited)
            has_run = 1;
        while (i == slow && !has_run)
            sched_yield();
        last = i;
    }
    CHECK_EQUAL(last, count - 1);
}

/* Thread 0 comes to the loops only when the others have run them all. */
static void run_without_one_member(void)
{
    static atomic_int runs[QUICK_RUNS][SHORT];
    atomic_int left = QUICK_RUNS * SHORT;
#pragma omp parallel
    {
        while (omp_get_thread_num() == 0 && left > 0)
            sched_yield();
        for (int loop = 0; loop < QUICK_RUNS; loop++) {
#pragma omp for schedule(dynamic) nowait
            for (int i = 0; i < SHORT - loop; i++) {
                CHECK_EQUAL(runs[loop][i]++, 0);
                left -= 1 + (i == 0 ? loop : 0);
            }
        }
    }
    CHECK_EQUAL(left, 0);
}

/* While one member is held up, slow chunks still start in about the order of the loop. */
static void run_in_order_beside_a_long_chunk(void)
{
    atomic_int done = 0;
#pragma omp parallel for schedule(dynamic) num_threads(2)
    for (int i = 0; i < SHORT; i++) {
        CHECK(i <= done + 2);
        while (i == 0 && done < SHORT - 1)
            usleep(100);
        done++;
    }
}

int main(void)
{
    int threads = omp_get_max_threads();
    CHECK(threads > 1 && threads < SHORT / 2);
    for (int slow = 500; slow < LONG; slow += 1499)
        run(LONG, slow, slow + 1);
    for (int slow = 0; slow + threads < SHORT - 1; slow += 5) {
        for (int quick = 0; quick < QUICK_RUNS; quick++)
            run(SHORT, NONE, NONE);
        run(SHORT, slow, slow + threads);
    }
    run_without_one_member();
    run_in_order_beside_a_long_chunk();
    return 0;
}
