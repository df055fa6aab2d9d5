/* A program that computes only with integers raises no floating-point exception, whatever the runtime
 * computes on its threads. With the argument "trap" any exception is fatal, as under -ffpe-trap. */
#include <fenv.h>
#include <time.h>

#include "support/nodes.h"

#define ROUNDS 300
#define ITERATIONS 3000
#define TASKS 8

static int raised;

static void note_thread(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (openpop_get_node_num)
        nodes_note();
#pragma omp atomic
    raised |= fetestexcept(FE_ALL_EXCEPT);
}

static void work(void)
{
    long sum = 0;
#pragma omp parallel reduction(+ : sum)
    {
#pragma omp for schedule(runtime)
        for (int i = 0; i < ITERATIONS; i++)
            sum += i;
#pragma omp for schedule(dynamic)
        for (int i = 0; i < TASKS; i++) {
#pragma omp task
            note_thread();
        }
        note_thread();
    }
    CHECK_EQUAL(sum, ITERATIONS * (ITERATIONS - 1) / 2);
}

/* The second argument is the least number of nodes that must take part. */
int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 3);
    feclearexcept(FE_ALL_EXCEPT);
    if (strcmp(argv[1], "trap") == 0)
        feenableexcept(FE_ALL_EXCEPT);
    int traps = fegetexcept();
    for (int round = 0; round < ROUNDS; round++)
        work();
    note_thread();
    CHECK_EQUAL(raised, 0);
    CHECK_EQUAL(fegetexcept(), traps);
    CHECK(__builtin_popcountll(nodes_seen) >= argv[2][0] - '0');
    return 0;
}
