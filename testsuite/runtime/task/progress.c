/* Tasks that wait, in their own code, for one another or for their creator. Each case ends under libgomp,
 * whatever the timing. The arguments are a seed and a number of rounds; the team has two threads or more. */
#include <omp.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "support/await.h"
#include "support/check.h"
#include "support/random.h"

/* libgomp defers this many tasks for each thread. */
#define DEFERRED_EACH 64
#define MAX_TASKS 2048

static uint64_t seed;
static atomic_int ran[MAX_TASKS];
static atomic_int finished;

static int below(int limit)
{
    return (int)(unit_random(&seed) % (uint64_t)limit);
}

static int any_thread(void)
{
    return below(omp_get_max_threads());
}

/* Runs after task `awaited`, unless that is negative. */
static void run(int number, int awaited)
{
    if (awaited >= 0)
        await_count(&ran[awaited], 1);
    ran[number]++;
    finished++;
}

static void make(int number, int awaited)
{
#pragma omp task
    run(number, awaited);
}

static void expect_one_run_each(int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(atomic_exchange(&ran[i], 0), 1);
    CHECK_EQUAL(atomic_exchange(&finished, 0), count);
}

static void each_thread_makes_a_chain(void)
{
    int length = 1 + below(DEFERRED_EACH / 2);
#pragma omp parallel
    for (int i = 0, first = length * omp_get_thread_num(); i < length; i++)
        make(first + i, i > 0 ? first + i - 1 : -1);
    expect_one_run_each(length * omp_get_max_threads());
}

/* Longer than libgomp defers, so that the creator runs some. */
static void one_thread_makes_a_long_chain(void)
{
    int creator = any_thread(), length = DEFERRED_EACH * omp_get_max_threads() + below(50);
#pragma omp parallel
    if (omp_get_thread_num() == creator)
        for (int i = 0; i < length; i++)
            make(i, i - 1);
    expect_one_run_each(length);
}

static void every_other_task_waits_for_the_next(void)
{
    int creator = any_thread(), count = 2 + 2 * below(DEFERRED_EACH / 2);
#pragma omp parallel
    if (omp_get_thread_num() == creator)
        for (int i = 0; i < count; i++)
            make(i, i % 2 ? -1 : i + 1);
    expect_one_run_each(count);
}

/* All but one of the other threads are busy, too. */
static void any_free_thread_runs_the_tasks(void)
{
    int threads = omp_get_max_threads(), count = 1 + below(20), creator = any_thread();
    int helper = (creator + 1 + below(threads - 1)) % threads;
#pragma omp parallel
    {
        if (omp_get_thread_num() == creator) {
            usleep(2000); /* so that the helper sleeps */
#pragma omp taskloop nogroup num_tasks(count)
            for (int i = 0; i < count; i++)
                run(i, i - 1);
        }
        if (omp_get_thread_num() != helper)
            await_count(&finished, count);
    }
    expect_one_run_each(count);
}

/* As many as libgomp defers, whichever node the creator is on. */
static void tasks_wait_for_their_creator(void)
{
    int creator = any_thread(), count = DEFERRED_EACH * omp_get_max_threads();
#pragma omp parallel
    if (omp_get_thread_num() == creator) {
        for (int i = 1; i < count; i++) {
#pragma omp task priority(i % 2)
            run(i, 0);
        }
        run(0, -1);
    }
    expect_one_run_each(count);
}

/* Such tasks are too small to be worth moving, but their creator must not run them. With a pause in the waits
 * they would not be small. */
static void small_tasks_shake_hands_with_their_creator(void)
{
    atomic_int offered = 0, taken = 0;
    int count = 60;
#pragma omp parallel num_threads(2)
#pragma omp masked
    {
        for (int i = 0; i < 1000; i++) {
#pragma omp task
            ran[0] = 0;
        }
#pragma omp taskwait
        for (int i = 1; i <= count; i++) {
#pragma omp task shared(offered, taken)
            {
                await_count_eagerly(&offered, i);
                taken++;
            }
            offered++;
            await_count_eagerly(&taken, i);
        }
    }
    CHECK_EQUAL(taken, count);
}

/* The other threads are busy, and each wait leaves a task behind that needs what follows it. */
static void a_wait_runs_only_what_it_needs(void)
{
    int creator = any_thread(), children = 2 + below(5), value = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() == creator) {
            for (int i = 0; i < children; i++) {
#pragma omp task
                make(4 + i, 0);
            }
#pragma omp taskwait
#pragma omp task depend(out : value) shared(value)
            value = 1;
            make(1, 0);
#pragma omp taskwait depend(in : value)
            CHECK_EQUAL(value, 1);
#pragma omp taskgroup
            {
                make(2, -1);
                make(3, -1);
            }
            run(0, -1);
        }
        await_count(&ran[0], 1);
    }
    expect_one_run_each(4 + children);
}

/* libgomp runs so many tasks in order. The other threads may be busy throughout. libomp has no such order,
 * and hangs here. */
static void a_long_taskloop_is_a_chain(void)
{
#ifndef __clang__
    int creator = any_thread(), count = (DEFERRED_EACH + 50) * omp_get_max_threads();
    bool is_alone = below(2), has_group = below(4);
#pragma omp parallel
    if (omp_get_thread_num() != creator) {
        await_count(&ran[count - 1], is_alone);
    } else if (has_group) {
#pragma omp taskloop grainsize(1)
        for (int i = 0; i < count; i++)
            run(i, i - 1);
    } else {
#pragma omp taskloop num_tasks(count) nogroup
        for (int i = 0; i < count; i++)
            run(i, i - 1);
    }
    expect_one_run_each(count);
#endif
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 && omp_get_max_threads() > 1 &&
          (DEFERRED_EACH + 50) * omp_get_max_threads() <= MAX_TASKS);
    seed = strtoull(argv[1], NULL, 10);
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        each_thread_makes_a_chain();
        one_thread_makes_a_long_chain();
        every_other_task_waits_for_the_next();
        any_free_thread_runs_the_tasks();
        tasks_wait_for_their_creator();
        small_tasks_shake_hands_with_their_creator();
        a_wait_runs_only_what_it_needs();
        a_long_taskloop_is_a_chain();
    }
    return 0;
}
