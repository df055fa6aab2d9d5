/* A correct program in which each construct alone orders some accesses, and each routine's output is read. A
 * sanitizer must report nothing. */
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"

#define TEAM 4
#define COUNT 40

static void use_barriers(void)
{
    long cells[TEAM], copied = 0;
#pragma omp parallel num_threads(TEAM) firstprivate(copied)
    for (int round = 0; round < COUNT; round++) {
        cells[omp_get_thread_num()] = round;
#pragma omp barrier
        CHECK_EQUAL(cells[(omp_get_thread_num() + 1) % TEAM], round);
#pragma omp single copyprivate(copied)
        copied = round;
        CHECK_EQUAL(copied, round);
    }
}

static void use_locks(void)
{
    long critical = 0, locked = 0, tested = 0, nested = 0;
    omp_lock_t lock, tried;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_lock(&tried);
    omp_init_nest_lock(&nest);
#pragma omp parallel num_threads(TEAM)
    {
#pragma omp critical
        critical++;
    }
#pragma omp parallel num_threads(TEAM)
    {
        omp_set_lock(&lock);
        locked++;
        omp_unset_lock(&lock);
    }
#pragma omp parallel num_threads(TEAM)
    {
        while (!omp_test_lock(&tried))
            usleep(100);
        tested++;
        omp_unset_lock(&tried);
    }
#pragma omp parallel num_threads(TEAM)
    {
        omp_set_nest_lock(&nest);
        nested++;
        omp_unset_nest_lock(&nest);
    }
    CHECK(critical == TEAM && locked == TEAM && tested == TEAM && nested == TEAM);
}

static void use_loops(void)
{
    long sum = 0, other = 0, turns = 0, chain[COUNT] = {0};
#pragma omp parallel num_threads(TEAM)
    {
#pragma omp for reduction(+ : sum, other) schedule(dynamic)
        for (int i = 0; i < COUNT; i++)
            sum++, other++;
        CHECK(sum == COUNT && other == COUNT);
#pragma omp for ordered schedule(static, 1)
        for (int i = 0; i < COUNT; i++) {
#pragma omp ordered
            CHECK_EQUAL(turns++, i);
        }
#pragma omp for ordered(1) schedule(static, 1)
        for (int i = 1; i < COUNT; i++) {
#pragma omp ordered depend(sink : i - 1)
            chain[i] = chain[i - 1] + 1;
#pragma omp ordered depend(source)
        }
    }
    CHECK_EQUAL(chain[COUNT - 1], COUNT - 1);
}

static long count_leaves(int depth)
{
    long left, right;
    if (depth == 0)
        return usleep(50) + 1;
#pragma omp task shared(left)
    left = count_leaves(depth - 1);
#pragma omp task shared(right)
    right = count_leaves(depth - 1);
#pragma omp taskwait
    return left + right;
}

static void use_tasks(void)
{
    long cells[COUNT], turns = 0, sum = 0, large[200] = {0};
#pragma omp parallel num_threads(TEAM)
#pragma omp single
    {
        CHECK_EQUAL(count_leaves(6), 64);
        for (int i = 0; i < COUNT; i++) {
#pragma omp task depend(inout : turns)
            turns += usleep(50) + 1;
        }
#pragma omp taskwait depend(in : turns)
        CHECK_EQUAL(turns, COUNT);
#pragma omp taskloop reduction(+ : sum) grainsize(1)
        for (int i = 0; i < COUNT; i++)
            sum += cells[i] = usleep(50) + 1;
        CHECK(sum == COUNT && cells[0] == 1);
        for (int i = 0; i < COUNT; i++) {
#pragma omp task firstprivate(large)
            cells[i] = large[i] + usleep(50);
        }
    }
    CHECK_EQUAL(cells[0], 0);
}

static void use_outputs(void)
{
    omp_sched_t kind;
    int chunk, numbers[4096];
    char text[100];
    omp_set_schedule(omp_sched_guided, 3);
    omp_get_schedule(&kind, &chunk);
    CHECK(kind == omp_sched_guided && chunk == 3);
    omp_get_place_proc_ids(0, numbers);
    CHECK(omp_get_place_num_procs(0) == 0 || numbers[0] >= 0);
    omp_get_partition_place_nums(numbers + 2048);
    CHECK(omp_get_partition_num_places() == 0 || numbers[2048] >= 0);
    omp_set_affinity_format("%n");
    CHECK(omp_get_affinity_format(text, sizeof text) == 2 && strcmp(text, "%n") == 0);
    CHECK(omp_capture_affinity(text + 50, 50, NULL) == 1 && text[50] == '0');
    long *zeroed = omp_calloc(1, sizeof *zeroed, omp_default_mem_alloc);
    CHECK(*zeroed == 0);
    omp_free(zeroed, omp_default_mem_alloc);
}

int main(void)
{
    use_barriers();
    use_locks();
    use_loops();
    use_tasks();
    use_outputs();
    return puts("done") < 0;
}
