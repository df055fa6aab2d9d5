/* What the kernels share. Each is an ordinary OpenMP program that times its main phase and then checks it on
 * one thread. Its standard output is the same for every runtime and team size; its time goes to standard
 * error. The status is 1 for a wrong result and 2 for a bad argument. */
#ifndef OPENPOP_BENCHMARKS_KERNEL_H
#define OPENPOP_BENCHMARKS_KERNEL_H

#include <errno.h>
#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void kernel_usage(int argc, char **argv, int most, const char *arguments)
{
    if (argc <= most + 1 && (argc < 2 || argv[1][0] != '-'))
        return;
    (void)fprintf(stderr, "usage: %s %s\n", program_invocation_short_name, arguments);
    exit(2);
}

static inline long kernel_number(int argc, char **argv, int index, long fallback, long most)
{
    if (index >= argc)
        return fallback;
    char *end;
    long value = strtol(argv[index], &end, 10);
    if (*end == '\0' && value >= 1 && value <= most)
        return value;
    (void)fprintf(stderr, "%s: '%s' is not a whole number from 1 to %ld\n", program_invocation_short_name,
                  argv[index], most);
    exit(2);
}

#define KERNEL_CLASSES "SWABC"

/* The place in KERNEL_CLASSES of the NPB class that the arguments name. The default is A. */
static inline size_t kernel_class(int argc, char **argv)
{
    kernel_usage(argc, argv, 1, "[S|W|A|B|C]");
    const char *name = argc > 1 ? argv[1] : "A";
    if (strlen(name) == 1 && strpbrk(name, KERNEL_CLASSES))
        return strcspn(KERNEL_CLASSES, name);
    (void)fprintf(stderr, "%s: '%s' is not a class: use S, W, A, B or C\n", program_invocation_short_name,
                  name);
    exit(2);
}

static inline void *kernel_allocate(long count, size_t size)
{
    void *memory = calloc((size_t)count, size);
    if (memory)
        return memory;
    (void)fprintf(stderr, "%s: no memory for %ld items of %zu bytes\n", program_invocation_short_name, count,
                  size);
    exit(2);
}

/* NPB's generator, x' = 5^13 x mod 2^46. The state must be odd. */
#define KERNEL_MULTIPLIER UINT64_C(1220703125)

static inline uint64_t kernel_product(uint64_t left, uint64_t right)
{
    return left * right % (UINT64_C(1) << 46);
}

/* Uniform in (0, 1). */
static inline double kernel_random(uint64_t *state)
{
    *state = kernel_product(*state, KERNEL_MULTIPLIER);
    return (double)(int64_t)*state * 0x1p-46;
}

/* Ends the program unless `found` is within `tolerance` of `wanted`. A NaN never is. */
static inline void kernel_expect(const char *what, double found, double wanted, double tolerance)
{
    if (fabs(found - wanted) <= tolerance)
        return;
    (void)fprintf(stderr, "%s: wrong result: %s is %.17g, not %.17g\n", program_invocation_short_name, what,
                  found, wanted);
    exit(1);
}

static inline void kernel_report_time(double seconds)
{
    (void)fprintf(stderr, "timed seconds: %.6f\n", seconds);
}

#endif
