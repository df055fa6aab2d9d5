/* Regions, barriers, nesting and mutual exclusion. */
#include <omp.h>

#include "support/check.h"

enum {
    ROUNDS = 100,
    MAX_THREADS = 64
};

static int mine;
#pragma omp threadprivate(mine)

static void each_number_comes_once(int size)
{
    int seen[MAX_THREADS] = {0};
#pragma omp parallel num_threads(size)
    {
        CHECK_EQUAL(omp_get_num_threads(), size);
        CHECK_EQUAL(omp_in_parallel(), size > 1);
        seen[omp_get_thread_num()]++;
    }
    for (int i = 0; i < MAX_THREADS; i++)
        CHECK_EQUAL(seen[i], i < size);
}

static void barriers_hold_everyone(void)
{
    static int reached[MAX_THREADS];
#pragma omp parallel
    for (int round = 1; round <= ROUNDS; round++) {
        reached[omp_get_thread_num()] = round;
#pragma omp barrier
        for (int i = 0; i < omp_get_num_threads(); i++)
            CHECK_EQUAL(reached[i], round);
#pragma omp barrier
    }
}

static void barriers_and_joins_finish_tasks(void)
{
    for (int round = 0; round < ROUNDS / 10; round++) {
        int done[2] = {0, 0};
#pragma omp parallel
        for (int half = 0; half < 2; half++) {
#pragma omp task
#pragma omp task
#pragma omp atomic
            done[half]++;
            if (half == 0) {
#pragma omp barrier
                CHECK_EQUAL(done[0], omp_get_num_threads());
            }
        }
        CHECK_EQUAL(done[1], omp_get_max_threads());
    }
}

static void threads_keep_their_data(void)
{
    mine = 100;
#pragma omp parallel copyin(mine)
    mine += omp_get_thread_num();
    each_number_comes_once(1);
#pragma omp parallel
    CHECK_EQUAL(mine, 100 + omp_get_thread_num());
}

static void settings_reach_every_region(void)
{
    for (int chunk = 1; chunk < 4; chunk++) {
        omp_set_schedule(omp_sched_guided, chunk);
        for (int again = 0; again < 2; again++) {
#pragma omp parallel
            {
                omp_sched_t kind;
                int found;
                omp_get_schedule(&kind, &found);
                CHECK(kind == omp_sched_guided && found == chunk);
                omp_set_schedule(omp_sched_static, 99);
            }
        }
    }
}

static int count_leaves(int level, int active_level)
{
    if (level == 4)
        return 1;
    int leaves = 0;
    int parent = omp_get_thread_num();
#pragma omp parallel num_threads(level == 1 ? 1 : 2) reduction(+ : leaves)
    {
        int active = active_level + (omp_get_num_threads() > 1);
        CHECK_EQUAL(omp_get_level(), level + 1);
        CHECK_EQUAL(omp_get_active_level(), active);
        CHECK_EQUAL(omp_get_ancestor_thread_num(level), parent);
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 3; i++)
            leaves += count_leaves(level + 1, active);
    }
    CHECK_EQUAL(omp_get_thread_num(), parent);
    return leaves;
}

static void teams_nest(void)
{
    for (int levels = 0; levels <= 3; levels++) {
        omp_set_max_active_levels(levels);
        CHECK_EQUAL(count_leaves(0, 0), 81);
    }
}

/* Threads of an outer team, which may queue by domain, against those of inner teams, which do not. */
static void locks_exclude(void)
{
    static long plain, named;
    static long double wide;
    int entries = 0;
#pragma omp parallel reduction(+ : entries)
    for (int inner = 0; inner < 2; inner++) {
        for (int i = 0; i < ROUNDS; i++, entries++) {
#pragma omp critical
            {
                plain++;
#pragma omp critical(other)
                named++;
            }
#pragma omp atomic
            wide += 1;
        }
#pragma omp parallel num_threads(2) if (omp_get_thread_num() == 1) reduction(+ : entries)
        for (int i = 0; i < ROUNDS; i++, entries++) {
#pragma omp critical
            plain++;
#pragma omp critical(other)
            named++;
#pragma omp atomic
            wide += 1;
        }
    }
    CHECK(entries >= 4 * ROUNDS * omp_get_max_threads());
    CHECK(plain == entries && named == entries && wide == entries);
}

int main(void)
{
    for (int round = 0; round < 24; round++)
        each_number_comes_once(1 + round / 2 * 5 % 9);
    barriers_hold_everyone();
    barriers_and_joins_finish_tasks();
    threads_keep_their_data();
    settings_reach_every_region();
    teams_nest();
    locks_exclude();
    return 0;
}
