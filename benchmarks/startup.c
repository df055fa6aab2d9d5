/* For timing what a runtime costs before it has done any work. It is built with OpenMP, and without.
 *   startup         ends at once
 *   startup region  prints the seconds that its first parallel region took */
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Not omp_get_wtime, which may start the runtime. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return 0;
    if (argc > 2 || strcmp(argv[1], "region") != 0) {
        (void)fputs("usage: startup [region]\n", stderr);
        return 2;
    }
    int threads = 0;
    double start = now();
#ifdef _OPENMP
#pragma omp parallel reduction(+ : threads)
#endif
    threads++;
    (void)fprintf(stderr, "timed seconds: %.7f\n", now() - start);
    printf("%d threads\n", threads);
    return 0;
}
