/* Work sharing with threads that come late or wait for one another. Each case ends under libgomp, whatever
 * the timing. The arguments are a seed and a number of rounds; the team has two threads or more. */
#include <omp.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "support/await.h"
#include "support/check.h"
#include "support/random.h"

#define PRAGMA(text) _Pragma(#text)

enum {
    MAX_COUNT = 2000,
    NOBODY = -1
};

/* Who waits for whom in a loop. */
enum waits {
    NO_WAITS,
    ONE_FOR_THE_NEXT,
    ONE_FOR_ALL_OTHERS,
    LAST_BUT_ONE_FOR_THE_LAST,
    EVEN_FOR_THE_NEXT,
    EACH_FOR_THE_PREVIOUS,
};

struct plot {
    int count;
    enum waits waits;
    int waiter;
    int late; /* this thread comes when all iterations have run */
};

static uint64_t seed;
static atomic_int runs[MAX_COUNT + 1];
static atomic_int finished;

static int below(int limit)
{
    return (int)(unit_random(&seed) % (uint64_t)limit);
}

static void iterate(const struct plot *plot, int i)
{
    bool has_next = i + 1 < plot->count;
    if (plot->waits == ONE_FOR_ALL_OTHERS && i == plot->waiter)
        await_count(&finished, plot->count - 1);
    else if (plot->waits == EACH_FOR_THE_PREVIOUS && i > 0)
        await_count(&runs[i - 1], 1);
    else if (has_next && ((plot->waits == ONE_FOR_THE_NEXT && i == plot->waiter) ||
                          (plot->waits == LAST_BUT_ONE_FOR_THE_LAST && i + 2 == plot->count) ||
                          (plot->waits == EVEN_FOR_THE_NEXT && i % 2 == 0)))
        await_count(&runs[i + 1], 1);
    runs[i]++;
    finished++;
}

static void expect_one_run_each(int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(atomic_exchange(&runs[i], 0), 1);
    CHECK_EQUAL(atomic_exchange(&finished, 0), count);
}

#define LOOP(name, ...)                                                                                      \
    static void name(const struct plot *plot)                                                                \
    {                                                                                                        \
        int last = NOBODY;                                                                                   \
        PRAGMA(omp parallel)                                                                                 \
        {                                                                                                    \
            if (omp_get_thread_num() == plot->late)                                                          \
                await_count(&finished, plot->count);                                                         \
            PRAGMA(omp for __VA_ARGS__ lastprivate(last) nowait)                                             \
            for (int i = 0; i < plot->count; i++) {                                                          \
                iterate(plot, i);                                                                            \
                last = i;                                                                                    \
            }                                                                                                \
        }                                                                                                    \
        CHECK_EQUAL(last, plot->count - 1);                                                                  \
        expect_one_run_each(plot->count);                                                                    \
    }

/* The runtime learns about each loop of the program, so those that differ in kind have their own. */
LOOP(runtime_loop, schedule(runtime))
LOOP(dynamic_loop, schedule(dynamic))
LOOP(monotonic_runtime_loop, schedule(monotonic : runtime))
LOOP(monotonic_dynamic_loop, schedule(monotonic : dynamic))
LOOP(runtime_pairs, schedule(runtime))
LOOP(dynamic_pairs, schedule(dynamic))
LOOP(runtime_chain, schedule(runtime))
LOOP(dynamic_chain, schedule(dynamic))
LOOP(guided_loop, schedule(guided))
LOOP(ordered_loop, schedule(runtime) ordered)

/* `needed` threads are on time. */
static int choose_late(int needed)
{
    int threads = omp_get_max_threads();
    return threads > needed ? below(threads + 1) - 1 : NOBODY;
}

/* For ordered and doacross loops, which follow this schedule. */
static int choose_late_unless_static(void)
{
    return getenv("OPENPOP_FALLBACK_SCHEDULE") ? NOBODY : choose_late(1);
}

static int choose_count(void)
{
    static const int limits[] = {10, 100, MAX_COUNT};
    int limit = limits[below(3)];
    return limit - below(limit / 2 + 4);
}

/* The loop has run without waits before, so the runtime has planned it. */
static void a_free_thread_takes_what_others_hold(void (*loop)(const struct plot *))
{
    int count = choose_count();
    for (int calm = below(8); calm > 0; calm--)
        loop(&(struct plot){count, NO_WAITS, NOBODY, NOBODY});
    for (enum waits waits = NO_WAITS; waits <= LAST_BUT_ONE_FOR_THE_LAST; waits++)
        loop(&(struct plot){count, waits, below(count), choose_late(waits == NO_WAITS ? 1 : 2)});
    loop(&(struct plot){count, EACH_FOR_THE_PREVIOUS, NOBODY, below(omp_get_max_threads())});
}

static void loops(void)
{
    a_free_thread_takes_what_others_hold(runtime_loop);
    a_free_thread_takes_what_others_hold(dynamic_loop);
    a_free_thread_takes_what_others_hold(below(2) ? monotonic_runtime_loop : monotonic_dynamic_loop);
    guided_loop(&(struct plot){choose_count(), NO_WAITS, NOBODY, choose_late(1)});
    ordered_loop(&(struct plot){1 + below(100), NO_WAITS, NOBODY, choose_late_unless_static()});
}

/* Out of order, every thread would wait. */
static void loops_that_need_their_order(void)
{
    int count = below(2) ? 30 : 130 * omp_get_max_threads();
    if (!getenv("OMP_SCHEDULE"))
        runtime_pairs(&(struct plot){count, EVEN_FOR_THE_NEXT, NOBODY, choose_late(2)});
    runtime_chain(&(struct plot){count, EACH_FOR_THE_PREVIOUS, NOBODY, choose_late(1)});
    dynamic_pairs(&(struct plot){count, EVEN_FOR_THE_NEXT, NOBODY, choose_late(2)});
    dynamic_chain(&(struct plot){count, EACH_FOR_THE_PREVIOUS, NOBODY, choose_late(1)});
}

static void doacross(void)
{
    int late = choose_late_unless_static(), count = 1 + below(40);
#pragma omp parallel
    {
        if (omp_get_thread_num() == late)
            await_count(&finished, count);
#pragma omp for schedule(runtime) ordered(1) nowait
        for (int i = 0; i < count; i++) {
#pragma omp ordered depend(sink : i - 1)
            CHECK_EQUAL(finished++, i);
            runs[i]++;
#pragma omp ordered depend(source)
        }
    }
    expect_one_run_each(count);
}

/* As many blocks as threads, which all wait for one another. */
static void singles_meet(void)
{
#pragma omp parallel
    for (int i = 0; i < omp_get_num_threads(); i++) {
#pragma omp single nowait
        {
            runs[i]++;
            finished++;
            await_count(&finished, omp_get_num_threads());
        }
    }
    expect_one_run_each(omp_get_max_threads());
}

/* One thread runs far ahead of all the others, through every kind of construct. */
static void one_thread_runs_ahead(void)
{
    int early = below(omp_get_max_threads()), steps = 1 + below(30), sum = 0;
    atomic_int is_through = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() != early)
            await_count(&is_through, 1);
        for (int step = 0; step < steps; step++) {
#pragma omp single nowait
            CHECK_EQUAL(omp_get_thread_num(), early);
#pragma omp for schedule(guided) reduction(+ : sum) nowait
            for (int i = 0; i < 10; i++)
                sum += omp_get_thread_num() == early;
#pragma omp for schedule(dynamic) nowait
            for (int i = 0; i < 3; i++)
                CHECK_EQUAL(omp_get_thread_num(), early);
        }
        is_through = 1;
    }
    CHECK_EQUAL(sum, 10 * steps);
}

/* Clang compiles sections as a static loop. */
static void sections_wait(void)
{
#ifndef __clang__
    int late = choose_late(2);
    const struct plot plot = {4, EVEN_FOR_THE_NEXT, NOBODY, late};
#pragma omp parallel
    {
        if (omp_get_thread_num() == late)
            await_count(&finished, 4);
#pragma omp sections nowait
        {
#pragma omp section
            iterate(&plot, 0);
#pragma omp section
            iterate(&plot, 1);
#pragma omp section
            iterate(&plot, 2);
#pragma omp section
            iterate(&plot, 3);
        }
    }
    expect_one_run_each(4);
#endif
}

/* The others run the task while they wait for the value, or for the total. */
static void waiting_threads_run_tasks(void)
{
    int creator = below(omp_get_max_threads()), sum = 0;
#pragma omp parallel
    {
        int value = 0;
#pragma omp single copyprivate(value)
        {
#pragma omp task
            finished++;
            await_count(&finished, 1);
            value = 1;
        }
#pragma omp for schedule(static, 1) reduction(+ : sum)
        for (int i = 0; i < omp_get_num_threads(); i++) {
            if (i == creator) {
#pragma omp task
                finished++;
                await_count(&finished, 2);
            }
            sum += value;
        }
    }
    CHECK_EQUAL(sum, omp_get_max_threads());
    finished = 0;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && omp_get_max_threads() > 1 && 130 * omp_get_max_threads() <= MAX_COUNT);
    seed = strtoull(argv[1], NULL, 10);
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        loops();
        loops_that_need_their_order();
        doacross();
        singles_meet();
        one_thread_runs_ahead();
        sections_wait();
        waiting_threads_run_tasks();
    }
    return 0;
}
