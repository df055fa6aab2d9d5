/* What clang compiles in ways of its own. Any team size. With an argument, runs an error directive. */
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "support/check.h"

#define SIDE 12

static void clauses_last_for_one_region(int never)
{
    int size = 0;
#pragma omp parallel num_threads(5) proc_bind(spread) if (never)
    {
        CHECK_EQUAL(omp_get_level(), 1);
        CHECK(!omp_in_parallel());
        omp_set_num_threads(9);
#pragma omp parallel num_threads(3) reduction(+ : size)
        size += omp_get_level();
    }
    CHECK_EQUAL(size, 6);
#pragma omp parallel
#pragma omp master
    size = omp_get_num_threads();
    CHECK_EQUAL(size, omp_get_max_threads());
}

static void many_captures(void)
{
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13,
         n = 14;
    double x = 0.5;
    float y = 0.25F;
#pragma omp parallel firstprivate(x, y, b, m)
    CHECK_EQUAL(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l +
                    13 * m + 14 * n + 4 * x + 4 * y,
                1018);
}

static void one_thread_blocks(void)
{
    int masked = -1;
    int count = 0;
#pragma omp parallel num_threads(3)
    for (int round = 0; round < 50; round++) {
        int value = -1;
#pragma omp single copyprivate(value)
        value = round;
        CHECK_EQUAL(value, round);
#pragma omp masked filter(2)
        masked = omp_get_thread_num();
#pragma omp critical(named) hint(omp_sync_hint_contended)
        {
            int seen = count;
            sched_yield();
#pragma omp critical
            count = seen + 1;
        }
#pragma omp flush
    }
    CHECK_EQUAL(masked, 2);
    CHECK_EQUAL(count, 150);
}

static void leagues(void)
{
    int owners[100];
    int sum = 0;
    int last = 0;
#pragma omp teams distribute num_teams(3) dist_schedule(static, 4) lastprivate(last)
    for (int i = 0; i < 100; i++)
        owners[last = i] = omp_get_team_num();
    for (int i = 0; i < 100; i++)
        CHECK_EQUAL(owners[i], i / 4 % 3);
    CHECK_EQUAL(last, 99);
#pragma omp teams distribute parallel for num_teams(7) thread_limit(2) num_threads(4) schedule(static, 3) reduction(+ : sum)
    for (int i = 0; i < 100; i++) {
        CHECK_EQUAL(omp_get_num_threads(), 2);
        sum += i;
    }
#pragma omp teams distribute parallel for num_teams(3) dist_schedule(static, 9) schedule(dynamic) reduction(+ : sum)
    for (unsigned long i = 0; i < 100; i++)
        sum += (int)i;
    CHECK_EQUAL(sum, 9900);
#pragma omp teams
    CHECK_EQUAL(omp_get_num_teams(), 1);
}

static void collapsed_doacross(int kind)
{
    static long paths[SIDE][SIDE][3];
    omp_set_schedule((omp_sched_t)kind, 2);
#pragma omp parallel for ordered(3) collapse(2) schedule(runtime)
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            for (int k = 0; k < 3; k++) {
#pragma omp ordered depend(sink : i - 1, j, k) depend(sink : i, j - 1, k)
                paths[i][j][k] = i && j ? paths[i - 1][j][k] + paths[i][j - 1][k] : kind + k;
#pragma omp ordered depend(source)
            }
    for (int k = 0; k < 3; k++)
        CHECK_EQUAL(paths[SIDE - 1][SIDE - 1][k], 705432 * (kind + k));
}

static void untied_tasks(int deferred)
{
    atomic_int parts = 0;
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 300; i++) {
#pragma omp task untied if (deferred) affinity(parts)
        {
            int own = 1;
#pragma omp task
            parts++;
#pragma omp taskyield
            own++;
#pragma omp taskwait
            parts += own;
        }
    }
    CHECK_EQUAL(parts, 900);
}

static void dependences(void)
{
    int a = 0, b = 0;
#pragma omp parallel
#pragma omp single
    {
#pragma omp target nowait map(a) depend(out : a)
        a = 1;
#pragma omp task if (0) depend(inout : a)
        a *= 3;
#if __clang_major__ >= 19
#pragma omp task depend(inoutset : a)
        a += 1;
#pragma omp taskwait depend(in : a) depend(out : b) nowait
#pragma omp task depend(in : b)
        b = a;
#pragma omp task depend(inout : omp_all_memory)
        a = b - 1;
#pragma omp taskwait depend(in : b)
        CHECK_EQUAL(b, 4);
#pragma omp target thread_limit(2)
#pragma omp parallel
        CHECK_EQUAL(omp_get_thread_limit(), 2);
#endif
    }
    CHECK_EQUAL(a, 3);
    (void)b;
}

static atomic_bool fulfilled;

static void *fulfill_later(void *event)
{
    usleep(2000);
    fulfilled = true;
    omp_fulfill_event(*(omp_event_handle_t *)event);
    return NULL;
}

/* The parent of an undeferred task goes on before the event, and taskwait waits for it. */
static void undeferred_detach(int deferred)
{
    omp_event_handle_t first, second;
    pthread_t thread;
    int ran = 0;
    fulfilled = false;
#pragma omp task detach(first) if (deferred) shared(ran)
    {
        ran++;
        omp_fulfill_event(first); /* NOLINT(clang-analyzer-core.CallAndMessage): detach sets it */
    }
#pragma omp task detach(second) if (deferred) shared(ran)
    ran++;
    CHECK_EQUAL(ran, 2);
    pthread_create(&thread, NULL, fulfill_later, &second);
#pragma omp taskwait
    CHECK(fulfilled);
    pthread_join(thread, NULL);
}

static void allocators(void)
{
#if __clang_major__ >= 19 /* 14 cuts the handle down to 32 bits */
    const omp_alloctrait_t traits[] = {{omp_atk_alignment, 1024}};
    omp_allocator_handle_t aligned = omp_null_allocator;
    int value = 7;
#pragma omp target uses_allocators(aligned(traits))
#pragma omp parallel firstprivate(value) allocate(aligned : value)
    {
        int *volatile address = &value;
        CHECK_EQUAL((uintptr_t)address % 1024, 0);
        CHECK_EQUAL(*address, 7);
    }
#endif
    char text[3];
#pragma omp allocate(text) allocator(omp_default_mem_alloc) align(512)
    char *volatile address = text;
    CHECK_EQUAL((uintptr_t)address % 512, 0);
}

static int kept = 5;
#pragma omp threadprivate(kept)

static void threadprivate(void)
{
    kept = 6;
#pragma omp parallel num_threads(3)
    {
        CHECK_EQUAL(kept, omp_get_thread_num() ? 5 : 6);
        kept = 10 + omp_get_thread_num();
    }
#pragma omp parallel num_threads(3)
    CHECK_EQUAL(kept, 10 + omp_get_thread_num());
#pragma omp parallel num_threads(3) copyin(kept)
    CHECK_EQUAL(kept, 10);
}

/* Threads that cancel skip the reductions, and the others must not wait for them. */
static void cancelled_reductions(void)
{
    int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
        sum++;
    }
    CHECK(omp_get_cancellation() ? sum <= 2 : sum == 3);
    sum = 0;
#pragma omp parallel num_threads(3)
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < 3; i++) {
#pragma omp cancel for if (i == 1)
        sum++;
    }
    CHECK(omp_get_cancellation() ? sum <= 2 : sum == 3);
}

static void nested_teams_share_an_original(void)
{
    int sum = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    for (int round = 0; round < 100; round++) {
#pragma omp parallel num_threads(2) reduction(+ : sum)
        sum++;
    }
    CHECK_EQUAL(sum, 400);
}

int main(int argc, char **argv)
{
    (void)argv;
#if __clang_major__ >= 19
    if (argc > 1) {
#pragma omp error at(execution) severity(warning) message("100%s")
#pragma omp error at(execution) severity(fatal)
    }
#endif
    threadprivate();
    clauses_last_for_one_region(argc - 1);
    many_captures();
    one_thread_blocks();
    leagues();
    for (int kind = omp_sched_static; kind <= omp_sched_auto; kind++)
        collapsed_doacross(kind);
    untied_tasks(0);
    untied_tasks(1);
    dependences();
    undeferred_detach(1);
#pragma omp parallel
#pragma omp single
    undeferred_detach(0);
    allocators();
    cancelled_reductions();
    nested_teams_share_an_original();
    return 0;
}
