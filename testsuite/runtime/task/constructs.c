/* task, taskwait, taskyield and taskgroup: one behaviour a function. Any team size. */
#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"

int32_t omp_in_final_(void);

static long fibonacci(int n)
{
    long a = 0;
    long b = 0;
    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b) untied mergeable
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void taskwait_waits_for_children(void)
{
#pragma omp parallel
    CHECK_EQUAL(fibonacci(20), 6765);
}

static void spread(atomic_int *leaves, int depth)
{
    if (depth == 0)
        ++*leaves;
    for (int i = 0; depth > 0 && i < 3; i++) {
#pragma omp task if (i != 1)
        spread(leaves, depth - 1);
    }
}

static void barriers_and_groups_wait_for_descendants(void)
{
    atomic_int total = 0;
    int size = 0;
#pragma omp parallel
    {
        atomic_int own = 0;
#pragma omp taskgroup
        spread(&own, 7);
        CHECK_EQUAL(own, 2187);
#pragma omp taskgroup
        {
            spread(&total, 4);
#pragma omp barrier
            CHECK_EQUAL(total, 81 * omp_get_num_threads());
        }
#pragma omp barrier
        spread(&total, 4);
#pragma omp masked
        size = omp_get_num_threads();
    }
    CHECK_EQUAL(total, 2 * 81 * size);
}

static void tasks_outside_a_region_run_at_once(void)
{
    int order = 0;
#pragma omp task shared(order) depend(out : order)
    {
#pragma omp task shared(order)
        order = 1;
        order *= 5;
    }
    CHECK_EQUAL(order, 5);
}

static void a_team_of_one_defers(void)
{
    int order = 0;
#pragma omp parallel num_threads(1)
    {
        for (int i = 1; i <= 3; i++) {
#pragma omp task
            order = order * 10 + i;
        }
        CHECK_EQUAL(order, 0);
#pragma omp taskwait
        for (int i = 4; i <= 6; i++) {
#pragma omp task
            order = order * 10 + i;
        }
#ifndef __clang__ /* its programs may run a child here */
#pragma omp taskyield
#endif
        CHECK_EQUAL(order, 321);
    }
    CHECK_EQUAL(order, 321456);
}

static void final_tasks_include_their_children(void)
{
#pragma omp parallel
    {
        CHECK(!omp_in_final() && !omp_in_final_());
#pragma omp task final(1)
        {
            int ran = 0;
#pragma omp task shared(ran)
            ran = omp_in_final() && omp_in_final_();
            CHECK(ran);
#pragma omp parallel num_threads(1)
            CHECK(!omp_in_final());
        }
    }
}

/* The libgomp that this is linked against may be too old to have the routine. */
static void explicit_tasks_know_it(const char *name)
{
    int (*in_explicit_task)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, name);
    CHECK(in_explicit_task && !in_explicit_task());
#pragma omp parallel
    {
        CHECK(!in_explicit_task());
#pragma omp task
        CHECK(in_explicit_task());
#pragma omp task if (0)
        CHECK(in_explicit_task());
    }
}

static void tasks_copy_their_parents_settings(void)
{
#pragma omp parallel
    for (int i = 1; i < 10; i++) {
        omp_set_num_threads(i);
#pragma omp task if (i % 2)
        {
            CHECK_EQUAL(omp_get_max_threads(), i);
            omp_set_num_threads(77);
        }
        CHECK_EQUAL(omp_get_max_threads(), i);
    }
}

static void data_keeps_its_size_and_alignment(void)
{
#ifdef __clang__ /* it tells the runtime no alignment */
    _Alignas(128) char aligned[700];
#else
    _Alignas(512) char aligned[700];
#endif
    char large[3000];
    memset(aligned, 3, sizeof aligned);
    memset(large, 4, sizeof large);
#pragma omp parallel
#pragma omp task firstprivate(aligned, large)
    {
        char *volatile address = aligned;
        CHECK_EQUAL((uintptr_t)address % __alignof__(aligned), 0);
        CHECK_EQUAL(aligned[699]++ + large[2999]++, 7);
    }
}

/* Each task waits for all the others, so every member must wake up and take one. */
static void meet(atomic_int *present)
{
    int size = omp_get_num_threads();
    usleep(5000);
    for (int i = 0; i < size; i++) {
#pragma omp task
        {
            ++*present;
            while (*present < size)
                sched_yield();
        }
    }
#pragma omp taskwait
}

static void idle_members_help(void)
{
    atomic_int present[3] = {0};
#pragma omp parallel
    {
#pragma omp single
        {
            meet(&present[0]);
            meet(&present[1]);
        }
#pragma omp masked
        meet(&present[2]);
    }
    CHECK(present[2] > 0);
}

/* A thread that ran a sibling during the taskwait would find its own flag set. */
static void a_waiting_task_runs_only_descendants(void)
{
    static _Thread_local int inside;
#pragma omp parallel
    for (int i = 0; i < 200; i++) {
#pragma omp task
        {
            CHECK_EQUAL(inside++, 0);
            CHECK_EQUAL(fibonacci(8), 21);
            inside--;
        }
    }
}

static void tasks_stay_in_their_phase(void)
{
    static _Thread_local int phase;
    for (int region = 0; region < 50; region++) {
#pragma omp parallel
        for (int step = 0; step < 4; step++) {
            int now = phase = region * 4 + step;
#pragma omp task
            CHECK_EQUAL(phase, now);
            if (step < 3) {
#pragma omp barrier
            }
        }
    }
}

static void regions_nest_inside_tasks(void)
{
    omp_set_max_active_levels(2);
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 12; i++) {
#pragma omp task
        {
            CHECK_EQUAL(omp_get_level(), 1);
#pragma omp parallel num_threads(1 + i % 3)
#pragma omp task
            CHECK_EQUAL(omp_get_level() + fibonacci(10), 57);
        }
    }
    omp_set_max_active_levels(1);
}

static void higher_priorities_run_first(void)
{
    static const int priorities[] = {0, 2, 5, 1, 99, 2};
    int order = 0;
    CHECK_EQUAL(omp_get_max_task_priority(), 5);
#pragma omp parallel num_threads(1)
    for (int i = 0; i < 6; i++) {
#pragma omp task priority(priorities[i])
        order = order * 10 + i + 1;
    }
    CHECK_EQUAL(order, 352641);

    atomic_int leaves = 0;
#pragma omp parallel
#pragma omp for
    for (int i = 0; i < 2000; i++) {
#pragma omp task priority(i % 7)
        spread(&leaves, 1);
    }
    CHECK_EQUAL(leaves, 6000);
}

static void cancelling_a_group_discards_its_tasks(void)
{
    atomic_int ran = 0;
    CHECK(omp_get_cancellation());
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskgroup
        for (int i = 0; i < 100; i++) {
#pragma omp task depend(inout : ran)
            {
                ran++;
#pragma omp cancel taskgroup if (i == 9)
            }
        }
        CHECK_EQUAL(ran, 10);
#pragma omp taskgroup
#pragma omp task
        ran++;
    }
    CHECK_EQUAL(ran, 11);
}

static void a_cancelled_region_leaves_the_next_alone(void)
{
    for (int round = 0; round < 20; round++) {
        atomic_int leaves = 0;
#pragma omp parallel
        {
            spread(&leaves, 4);
#pragma omp cancel parallel if (omp_get_thread_num() == round % omp_get_num_threads())
#pragma omp barrier
            CHECK(!"past the barrier of a cancelled region");
        }
        leaves = 0;
#pragma omp parallel
#pragma omp single
        spread(&leaves, 4);
        CHECK_EQUAL(leaves, 81);
    }
}

int main(void)
{
    taskwait_waits_for_children();
    barriers_and_groups_wait_for_descendants();
    tasks_outside_a_region_run_at_once();
    a_team_of_one_defers();
    final_tasks_include_their_children();
    explicit_tasks_know_it("omp_in_explicit_task");
    explicit_tasks_know_it("omp_in_explicit_task_");
    tasks_copy_their_parents_settings();
    data_keeps_its_size_and_alignment();
    idle_members_help();
    a_waiting_task_runs_only_descendants();
    tasks_stay_in_their_phase();
    regions_nest_inside_tasks();
    higher_priorities_run_first();
    cancelling_a_group_discards_its_tasks();
    a_cancelled_region_leaves_the_next_alone();
    return 0;
}
