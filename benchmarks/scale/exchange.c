/* exchange ROUNDS MILLISECONDS: for contention.py, which runs it on two nodes. In each round every thread
 * takes a slab over from a thread of the other node: first some scattered pages, then all in a sweep. At the
 * end it computes for so much CPU time without a fault. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    PAGE = 4096,
    SLAB_PAGES = 256,
    SCATTERED = 48
};

typedef long page[PAGE / sizeof(long)];

/* Returns how many pages were wrong. */
static long take_over(page *slab, long round, unsigned *seed)
{
    long wrong = 0;
    for (int i = 0; i < SCATTERED; i++) {
        *seed = *seed * 1664525 + 1013904223;
        slab[(*seed >> 16) % SLAB_PAGES][1] = round;
    }
    for (int i = 0; i < SLAB_PAGES; i++)
        wrong += __atomic_fetch_add(&slab[i][0], 1, __ATOMIC_RELAXED) != round;
    return wrong;
}

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void compute(double ms)
{
    for (double end = cpu_ms() + ms; cpu_ms() < end;)
        for (volatile long i = 0; i < 10000000;)
            i = i + 1;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: openpop run -n 2 exchange ROUNDS MILLISECONDS\n", stderr);
        return EXIT_FAILURE;
    }
    long rounds = strtol(argv[1], NULL, 10), ms = strtol(argv[2], NULL, 10), wrong = 0;
    long threads = omp_get_max_threads();
    page *pages = calloc((size_t)threads * SLAB_PAGES, sizeof *pages);
    if (!pages)
        return EXIT_FAILURE;
#pragma omp parallel firstprivate(rounds, ms, threads, pages) reduction(+ : wrong)
    {
        unsigned seed = (unsigned)omp_get_thread_num();
        for (long round = 0; round < rounds; round++) {
            long slab = (omp_get_thread_num() + round * (threads / 2)) % threads;
            wrong += take_over(&pages[slab * SLAB_PAGES], round, &seed);
#pragma omp barrier
        }
        if (ms > 0)
            compute((double)ms);
    }
    free(pages);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
