/* The cost of tasks: `tasks [KERNEL...]` prints the best of several runs, in nanoseconds a task. Every run
 * checks its result. It uses OpenMP alone, so one binary times any runtime. */
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define RUNS 7
#define TASKS 400000
#define SIDE 512
#define CHAINS 16
#define FIBONACCI_N 27
#define FIBONACCI_RESULT 196418
#define FIBONACCI_TASKS 635620

static unsigned cells[TASKS];

/* `work` dependent steps of about a nanosecond. Returns `value`. */
static unsigned delay(unsigned value, int work)
{
    unsigned noise = value;
    for (int i = 0; i < work; i++) {
        noise *= noise;
        __asm__ volatile("" : "+r"(noise));
    }
    return value;
}

static bool cells_count_up(long count)
{
    for (long i = 0; i < count; i++)
        if (cells[i] != i + 1)
            return false;
    return true;
}

static long fibonacci(int n)
{
    long a = 0;
    long b = 0;
    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static bool recursive(long count, int work)
{
    (void)count;
    (void)work;
    return fibonacci(FIBONACCI_N) == FIBONACCI_RESULT;
}

static bool producer(long count, int work)
{
    for (unsigned i = 0; i < count; i++) {
#pragma omp task
        cells[i] = delay(i + 1, work);
    }
#pragma omp taskwait
    return cells_count_up(count);
}

/* A taskwait after every few tasks. */
static bool batches(long count, int work)
{
    for (unsigned i = 0; i < count; i++) {
#pragma omp task
        cells[i] = delay(i + 1, work);
        if (i % 8 == 7) {
#pragma omp taskwait
        }
    }
#pragma omp taskwait
    return cells_count_up(count);
}

static bool loop(long count, int work)
{
#pragma omp taskloop grainsize(1)
    for (unsigned i = 0; i < count; i++)
        cells[i] = delay(i + 1, work);
    return cells_count_up(count);
}

static bool chains(long count, int work)
{
    for (long i = 0; i < count; i++) {
        unsigned *cell = &cells[i % CHAINS * 64];
#pragma omp task depend(inout : cell[0])
        *cell = delay(*cell + 1, work);
    }
#pragma omp taskwait
    return cells[0] == count / CHAINS;
}

/* Each cell of a square follows its upper and left neighbours. */
static bool wavefront(long count, int work)
{
    long rows = count / SIDE;
    for (long i = 1; i <= rows; i++) {
        for (long j = 1; j <= SIDE; j++) {
            unsigned *cell = &cells[i * (SIDE + 1) + j];
            unsigned *up = cell - (SIDE + 1);
            unsigned *left = cell - 1;
#pragma omp task depend(in : up[0], left[0]) depend(out : cell[0])
            *cell = delay((*up > *left ? *up : *left) + 1, work);
        }
    }
#pragma omp taskwait
    return cells[rows * (SIDE + 1) + SIDE] == rows + SIDE - 1;
}

static const struct kernel {
    const char *name;
    bool (*run)(long count, int work);
    long count;
    int work;
} kernels[] = {
    {"recursive", recursive, FIBONACCI_TASKS, 0},
    {"producer", producer, TASKS, 0},
    {"producer-100", producer, TASKS / 4, 100},
    {"producer-1000", producer, TASKS / 20, 1000},
    {"batches", batches, TASKS / 4, 0},
    {"batches-1000", batches, TASKS / 20, 1000},
    {"taskloop", loop, TASKS, 0},
    {"chains", chains, TASKS / 4, 0},
    {"chains-1000", chains, TASKS / 20, 1000},
    {"wavefront", wavefront, 256L * SIDE, 0},
    {"wavefront-1000", wavefront, 40L * SIDE, 1000},
};

static bool measure(const struct kernel *kernel)
{
    double best = 0;
    for (int run = 0; run < RUNS; run++) {
        bool right = false;
        memset(cells, 0, sizeof cells);
        double began = omp_get_wtime();
#pragma omp parallel
#pragma omp single
        right = kernel->run(kernel->count, kernel->work);
        double took = omp_get_wtime() - began;
        if (!right) {
            (void)fprintf(stderr, "tasks: %s gave a wrong result\n", kernel->name);
            return false;
        }
        best = run == 0 || took < best ? took : best;
    }
    printf("%-16s %8.1f\n", kernel->name, best * 1e9 / (double)kernel->count);
    return fflush(stdout) == 0;
}

#define KERNELS_END (kernels + sizeof kernels / sizeof *kernels)

static bool measure_named(const char *name)
{
    for (const struct kernel *kernel = kernels; kernel < KERNELS_END; kernel++)
        if (strcmp(kernel->name, name) == 0)
            return measure(kernel);
    (void)fprintf(stderr, "tasks: there is no kernel '%s'; choose from", name);
    for (const struct kernel *kernel = kernels; kernel < KERNELS_END; kernel++)
        (void)fprintf(stderr, " %s", kernel->name);
    (void)fputc('\n', stderr);
    return false;
}

int main(int argc, char **argv)
{
    bool right = true;
    for (int i = 1; i < argc && right; i++)
        right = measure_named(argv[i]);
    for (const struct kernel *kernel = kernels; argc == 1 && kernel < KERNELS_END && right; kernel++)
        right = measure(kernel);
    return !right;
}
