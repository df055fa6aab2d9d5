/* The example of profiling.md: how many steps the Collatz sequences of the first numbers take to reach 1. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_STEPS 2048

/* Padded to a cache line, as is usual. */
struct counter {
    _Alignas(64) long steps;
};

static long lengths[MOST_STEPS];

static int count_steps(unsigned long n)
{
    int steps = 0;
    for (; n != 1 && steps < MOST_STEPS - 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

int main(int argc, char **argv)
{
    long last = argc > 1 ? strtol(argv[1], NULL, 10) : 5000000;
    int threads = omp_get_max_threads();
    struct counter *counters = aligned_alloc(64, threads * sizeof *counters);
    if (!counters)
        return 1;
    for (int i = 0; i < threads; i++)
        counters[i].steps = 0;

#pragma omp parallel for
    for (long n = 1; n <= last; n++) {
        int steps = count_steps(n);
        counters[omp_get_thread_num()].steps += steps;
#pragma omp atomic
        lengths[steps]++;
    }

    long total = 0;
    int commonest = 0;
    for (int i = 0; i < threads; i++)
        total += counters[i].steps;
    for (int i = 0; i < MOST_STEPS; i++)
        commonest = lengths[i] > lengths[commonest] ? i : commonest;
    printf("%ld steps in all; most often %d\n", total, commonest);
    free(counters);
}
