/* The omp_* routines for C, under the settings that routines.sh gives. */
#include "support/check.h"

#include <dirent.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void check_position(int outer, int inner, int inner_size)
{
    CHECK(omp_in_parallel());
    CHECK_EQUAL(omp_get_num_threads(), inner_size);
    CHECK_EQUAL(omp_get_level(), 3);
    CHECK_EQUAL(omp_get_active_level(), 2);
    const int numbers[] = {-1, 0, outer, 0, inner, -1};
    const int sizes[] = {-1, 1, 3, 1, inner_size, -1};
    for (int level = -1; level <= 4; level++) {
        CHECK_EQUAL(omp_get_ancestor_thread_num(level), numbers[level + 1]);
        CHECK_EQUAL(omp_get_team_size(level), sizes[level + 1]);
    }
}

static void *check_outside(void *unused)
{
    CHECK(!omp_in_parallel());
    CHECK_EQUAL(omp_get_thread_num(), 0);
    CHECK_EQUAL(omp_get_num_threads(), 1);
    CHECK_EQUAL(omp_get_level() + omp_get_active_level(), 0);
    CHECK_EQUAL(omp_get_team_num(), 0);
    CHECK_EQUAL(omp_get_num_teams(), 1);
    CHECK_EQUAL(omp_get_max_threads(), 3);
    return unused;
}

static void levels(void)
{
    check_outside(NULL);
    CHECK_EQUAL(omp_get_proc_bind(), omp_proc_bind_spread);
    unsigned seen = 0;
#pragma omp parallel
    {
        int outer = omp_get_thread_num();
        CHECK_EQUAL(omp_get_max_threads(), 2);
        CHECK_EQUAL(omp_get_proc_bind(), omp_proc_bind_close);
        omp_set_num_threads(2 + outer);
#pragma omp parallel if (0)
#pragma omp parallel
        {
            check_position(outer, omp_get_thread_num(), 2 + outer);
#pragma omp atomic
            seen += 1U << (4 * outer + omp_get_thread_num());
        }
    }
    CHECK_EQUAL(seen, 0xf73);

    omp_set_num_threads(-2);
    CHECK_EQUAL(omp_get_max_threads(), 1);
    pthread_t other;
    CHECK_EQUAL(pthread_create(&other, NULL, check_outside, NULL), 0);
    CHECK_EQUAL(pthread_join(other, NULL), 0);
}

static void nesting(void)
{
    int supported = omp_get_supported_active_levels();
    CHECK_EQUAL(supported, 255);
    omp_set_nested(0);
    CHECK(!omp_get_nested() && omp_get_max_active_levels() == 1);
    omp_set_max_active_levels(1000);
    CHECK(omp_get_nested() && omp_get_max_active_levels() == supported);
    omp_set_max_active_levels(0);
    omp_set_nested(0);
    omp_set_max_active_levels(-1);
    CHECK_EQUAL(omp_get_max_active_levels(), 0);
    omp_set_nested(1);
    CHECK_EQUAL(omp_get_max_active_levels(), supported);
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        CHECK(omp_get_nested());
#pragma omp parallel num_threads(2)
        CHECK(!omp_get_nested());
    }
}

static void other_icvs(void)
{
    static const unsigned schedules[][4] = {
        {1, -3, 1, 0},
        {2, -3, 2, 1},
        {3, 7, 3, 7},
        {4, 9, 4, 7},
        {9, 2, 4, 7},
        {5, 2, 4, 7},
        {0x80000002, 5, 0x80000002, 5},
    };
    for (size_t i = 0; i < sizeof schedules / sizeof schedules[0]; i++) {
        omp_sched_t kind;
        int chunk;
        omp_set_schedule(schedules[i][0], (int)schedules[i][1]);
        omp_get_schedule(&kind, &chunk);
        CHECK_EQUAL(kind, schedules[i][2]);
        CHECK_EQUAL(chunk, schedules[i][3]);
    }
    omp_set_dynamic(256);
    CHECK_EQUAL(omp_get_dynamic(), 1);
    omp_set_dynamic(0);
    CHECK_EQUAL(omp_get_dynamic(), 0);
    CHECK_EQUAL(omp_get_thread_limit(), 0x7fffffff);
    CHECK_EQUAL(omp_get_cancellation(), 0);

    CHECK_EQUAL(omp_get_max_teams() + omp_get_teams_thread_limit(), 0);
    omp_set_num_teams(5);
    omp_set_num_teams(-1);
    omp_set_teams_thread_limit(6);
    omp_set_teams_thread_limit(-1);
    CHECK_EQUAL(omp_get_max_teams(), 5);
    CHECK_EQUAL(omp_get_teams_thread_limit(), 6);
}

static void places(void)
{
    CHECK_EQUAL(omp_get_num_places(), 2);
    CHECK_EQUAL(omp_get_place_num(), 0);
    CHECK_EQUAL(omp_get_place_num_procs(-1) + omp_get_place_num_procs(2), 0);
    int numbers[] = {-7, -7, -7};
    omp_get_place_proc_ids(2, numbers);
    CHECK_EQUAL(numbers[0], -7);
    CHECK_EQUAL(omp_get_partition_num_places(), 2);
    omp_get_partition_place_nums(numbers);
    CHECK(numbers[0] == 0 && numbers[1] == 1 && numbers[2] == -7);
    int procs = omp_get_num_procs();
#pragma omp parallel num_threads(2)
    {
        int cpu = -1;
        CHECK_EQUAL(omp_get_place_num(), omp_get_thread_num());
        CHECK_EQUAL(omp_get_place_num_procs(omp_get_place_num()), 1);
        omp_get_place_proc_ids(omp_get_place_num(), &cpu);
        CHECK_EQUAL(sched_getcpu(), cpu);
        CHECK_EQUAL(omp_get_num_procs(), procs);
    }
}

static void expect_capture(const char *format, const char *wanted)
{
    char found[400];
    CHECK_EQUAL(omp_capture_affinity(found, sizeof found, format), strlen(wanted));
    CHECK_EQUAL(strcmp(found, wanted), 0);
}

static void formats(void)
{
    expect_capture("%t|%T|%L|%n|%N|%a|%%", "0|1|0|0|1|-1|%");
    expect_capture("%3N|%.3N|%0.3N|%0.4a", "1  |  1|001|-001");
    char host[100] = "";
    CHECK_EQUAL(gethostname(host, sizeof host - 1), 0);
#pragma omp parallel num_threads(2)
    {
        int cpu;
        char wanted[400];
        omp_get_place_proc_ids(omp_get_place_num(), &cpu);
        (void)snprintf(wanted, sizeof wanted, "0 1 1 %d 2 0 %70s %d %#020lx %-5d.", omp_get_thread_num(),
                       host, getpid(), pthread_self(), cpu);
        expect_capture("%t %T %L %n %N %a %0.70H %P %0.20i %5A.", wanted);
        expect_capture(
            "%{team_num} %{num_teams} %{nesting_level} %{thread_num} %{num_threads} %{ancestor_tnum} "
            "%.70{host} %{process_id} %0.20{native_thread_id} %5{thread_affinity}.",
            wanted);
    }

    char small[] = "xxxxxxx";
    CHECK_EQUAL(omp_get_affinity_format(NULL, 0), strlen("level %L thread %i affinity %A"));
    omp_set_affinity_format("size %N");
    CHECK_EQUAL(omp_get_affinity_format(small, 3), 7);
    CHECK_EQUAL(memcmp(small, "si\0xxxx", 7), 0);
    CHECK_EQUAL(omp_capture_affinity(small, 6, NULL), 6);
    CHECK_EQUAL(strcmp(small, "size "), 0);
    CHECK_EQUAL(omp_capture_affinity(NULL, 0, "%5000n"), 5000);
    expect_capture("", "size 1");
}

static double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void clock_routines(void)
{
    double before = monotonic_seconds();
    double now = omp_get_wtime();
    CHECK(before - 1e-6 <= now && now <= monotonic_seconds() + 1e-6);
    CHECK(omp_get_wtick() > 0 && omp_get_wtick() <= 0.01);
}

static int thread_count(void)
{
    DIR *threads = opendir("/proc/self/task");
    int count = 0;
    while (threads && readdir(threads))
        count++;
    CHECK(threads && closedir(threads) == 0);
    return count;
}

/* A soft pause keeps the workers of clang's code, as libomp does. */
#ifdef __clang__
#define ENDING_PAUSE omp_pause_hard
#else
#define ENDING_PAUSE omp_pause_soft
#endif

static void pausing(void)
{
    int baseline = thread_count();
    for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(4)
        CHECK_EQUAL(omp_pause_resource_all(omp_pause_soft), -1);
        int busy = thread_count();
        CHECK(busy >= baseline + 3);
        CHECK_EQUAL(omp_pause_resource(omp_pause_soft, 1), -1);
        CHECK_EQUAL(round ? omp_pause_resource(omp_pause_hard, 0) : omp_pause_resource_all(ENDING_PAUSE), 0);
        /* A thread that has been joined stays listed for a moment. */
        while (thread_count() > busy - 3)
            sched_yield();
    }
}

int main(void)
{
    pausing();
    levels();
    nesting();
    other_icvs();
    places();
    formats();
    clock_routines();
    return 0;
}
