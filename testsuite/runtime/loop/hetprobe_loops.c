/* schedule(runtime) loops for the HetProbe tests. The argument names the case. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "support/await.h"
#include "support/check.h"
#include "support/random.h"

#define MAX_COUNT 3000
#define LOOPS 5

static _Atomic int visits[LOOPS][MAX_COUNT];

static void compute(long steps)
{
    volatile double value = 1;
    for (long i = 0; i < steps; i++)
        value = value * 0.5 + 1;
}

static void expect_visits(int loop, long count, int times)
{
    for (long i = 0; i < MAX_COUNT; i++)
        CHECK_EQUAL(atomic_exchange(&visits[loop][i], 0), i < count ? times : 0);
}

/* `skew` makes later iterations dearer, which no fixed split can balance. */
static void visit(int loop, long first, long stride, long count, long skew)
{
#pragma omp for schedule(runtime) nowait
    for (long value = first; value < first + count * stride; value += stride) {
        long i = (value - first) / stride;
        compute(i * skew / 16);
        visits[loop][i]++;
    }
}

static void visit_in_order(long count)
{
    long previous = -1;
#pragma omp parallel for schedule(monotonic : runtime) firstprivate(previous)
    for (long i = 0; i < count; i++) {
        CHECK(i > previous);
        previous = i;
        visits[0][i]++;
    }
    expect_visits(0, count, 1);
}

/* Each shape repeats, so that it passes through probes, plans and leases. */
static void sweep(void)
{
    uint64_t seed = 1;
    for (int shape = 0; shape < 24; shape++) {
        long count = (long)(unit_random(&seed) % (shape % 3 ? MAX_COUNT / 4 : 20));
        long first = (long)(unit_random(&seed) % 2001) - 1000;
        long stride = 1 + (long)(unit_random(&seed) % 7);
        omp_set_num_threads(1 + (int)(unit_random(&seed) % 7));
        visit_in_order(count);
        for (int repeat = 0; repeat < 20; repeat++) {
#pragma omp parallel
            for (int loop = 0; loop < LOOPS; loop++)
                visit(loop, first, stride, count + loop, shape % 4 == 1 && loop == 0);
            for (int loop = 0; loop < LOOPS; loop++)
                expect_visits(loop, count + loop, 1);
        }
    }
}

/* One thread begins only when the others have left every loop. A hidden barrier would hang. */
static void late(void)
{
    enum {
        ROUNDS = 300,
        COUNT = 200,
        THREADS = 4
    };
    for (int straggler = 0; straggler < THREADS; straggler++) {
        _Atomic int through = 0;
#pragma omp parallel num_threads(THREADS)
        {
            while (omp_get_thread_num() == straggler && through < THREADS - 1)
                sched_yield();
            for (int round = 0; round < ROUNDS; round++)
                visit(0, 0, 1, COUNT, 0);
            through++;
        }
        expect_visits(0, COUNT, ROUNDS);
    }
    /* Then all threads but one are late, so that each must work, whichever node it is on. */
    for (int early = 0; early < THREADS; early++) {
        atomic_int through = 0;
#pragma omp parallel num_threads(THREADS)
        {
            await_count(&through, omp_get_thread_num() != early);
            for (int round = 0; round < ROUNDS / 10; round++)
                visit(0, 0, 1, COUNT, 0);
            through++;
        }
        expect_visits(0, COUNT, ROUNDS / 10);
    }
}

/* Cancelling lets threads skip different loops, which must not upset later regions. */
static void cancel(void)
{
    enum {
        COUNT = 100
    };
    CHECK(omp_get_cancellation());
    for (int round = 0; round < 100; round++) {
        int cancels = round % 10 == 9;
#pragma omp parallel num_threads(3)
        {
            if (omp_get_thread_num() == 1) {
#pragma omp cancel parallel if (cancels)
            }
            visit(cancels, 0, 1, COUNT, 0);
#pragma omp barrier
        }
        expect_visits(0, COUNT, !cancels);
    }
}

/* Prints the size of each thread's part in the last of many executions. No thread goes on before all have
 * begun, so each begins with its own part, even on a machine so busy that it then loses the rest. */
static void repeat(void)
{
    enum {
        COUNT = 20000
    };
    int threads = omp_get_max_threads(), firsts[threads + 1], last = -1;
    firsts[threads] = COUNT;
    for (int round = 0; round < 200; round++) {
        atomic_int begun = 0;
        int has_begun = round < 199;
#pragma omp parallel for schedule(runtime) firstprivate(has_begun) lastprivate(last)
        for (int i = 0; i < COUNT; i++) {
            if (!has_begun++) {
                firsts[omp_get_thread_num()] = i;
                begun++;
                await_count(&begun, threads);
            }
            last = i + round;
        }
        CHECK_EQUAL(last, COUNT - 1 + round);
    }
    for (int thread = 0; thread < threads; thread++)
        printf("%s%d", thread > 0 ? " " : "", firsts[thread + 1] - firsts[thread]);
    printf("\n");
}

/* Every iteration writes to each of a few pages, so across nodes they never settle. */
static void thrash(void)
{
    enum {
        ROUNDS = 8,
        COUNT = 200,
        PAGES = 2
    };
    static _Atomic long table[PAGES][512];
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel for schedule(runtime)
        for (int i = 0; i < COUNT; i++)
            for (int page = 0; page < PAGES; page++)
                table[page][i % 512]++;
    }
    long total = 0;
    for (int page = 0; page < PAGES; page++)
        for (int i = 0; i < 512; i++)
            total += table[page][i];
    CHECK_EQUAL(total, (long)ROUNDS * COUNT * PAGES);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"sweep", sweep}, {"late", late}, {"cancel", cancel}, {"repeat", repeat}, {"thrash", thrash}};
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    (void)fprintf(stderr, "usage: hetprobe_loops sweep|late|cancel|repeat|thrash\n");
    return 2;
}
