#include "operations.h"

#include <omp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHORT_LOOP 4 /* iterations a thread */
#define MEDIUM_LOOP 64
#define LONG_LOOP 512

/* What clang emits for a reduction. libgomp has neither. */
int32_t clang_reduce(void *location, int32_t thread, int32_t count, size_t size, void *copies,
                     void (*combine)(void *, void *), void *lock) __asm__("__kmpc_reduce")
    __attribute__((weak));
void clang_end_reduce(void *location, int32_t thread, void *lock) __asm__("__kmpc_end_reduce")
    __attribute__((weak));

/* Each on a page of its own. */
static struct {
    _Alignas(4096) long first;
    _Alignas(4096) int32_t lock[8];
} lone;

/* Each returns whether its result is right. */

static bool regions(int times)
{
    for (int i = 0; i < times; i++) {
#pragma omp parallel
        {
            operations_work();
            if (omp_get_thread_num() == 0)
                lone.first++;
        }
    }
    return lone.first == times;
}

/* The variables lie in the caller's frame. GCC emits a loop of compare-and-swap. */
static bool regions_with_a_sum(int times)
{
    bool is_right = true;
    for (int i = 0; i < times; i++) {
        double sum = 0;
#pragma omp parallel reduction(+ : sum)
        {
            operations_work();
            sum += i;
        }
        is_right &= sum == i * omp_get_max_threads();
    }
    return is_right;
}

/* GCC takes the runtime's lock, as clang does for any number. */
static bool regions_with_two_sums(int times)
{
    long sum = 0, count = 0;
    for (int i = 0; i < times; i++) {
#pragma omp parallel reduction(+ : sum, count)
        {
            operations_work();
            sum += i;
            count++;
        }
    }
    return count == (long)times * omp_get_max_threads() && sum == count * (times - 1) / 2;
}

static bool barriers(int times)
{
#pragma omp parallel
    for (int i = 0; i < times; i++) {
        operations_work();
#pragma omp barrier
        if (omp_get_thread_num() == 0)
            lone.first++;
    }
    return lone.first == times;
}

/* GCC emits an atomic addition. */
static bool sums_of_one(int times)
{
    static _Alignas(4096) long sum;
    sum = 0;
#pragma omp parallel
    for (int i = 0; i < times; i++) {
#pragma omp for reduction(+ : sum)
        for (int k = 0; k < omp_get_num_threads(); k++) {
            operations_work();
            sum++;
        }
    }
    return sum == (long)times * omp_get_max_threads();
}

/* GCC takes the runtime's lock. */
static bool sums_of_two(int times)
{
    static _Alignas(4096) long sums[2];
    sums[0] = sums[1] = 0;
#pragma omp parallel
    for (int i = 0; i < times; i++) {
#pragma omp for reduction(+ : sums)
        for (int k = 0; k < omp_get_num_threads(); k++) {
            operations_work();
            sums[0]++;
            sums[1] += 2;
        }
    }
    return sums[0] == (long)times * omp_get_max_threads() && sums[1] == 2 * sums[0];
}

static void add_to(void *sum, void *part)
{
    *(long *)sum += *(long *)part;
}

static bool sums_by_tree(int times)
{
    if (!clang_reduce)
        return false;
#pragma omp parallel
    for (int i = 0; i < times; i++) {
        long part = 1;
        operations_work();
        if (clang_reduce(NULL, 0, 1, sizeof part, &part, add_to, lone.lock)) {
            lone.first += part;
            clang_end_reduce(NULL, 0, lone.lock);
        }
    }
    return lone.first == (long)times * omp_get_max_threads();
}

static bool loops(int times, int each)
{
    long sum = 0, count = (long)each * omp_get_max_threads();
#pragma omp parallel reduction(+ : sum) firstprivate(count)
    for (int i = 0; i < times; i++) {
#pragma omp for schedule(dynamic)
        for (long k = 0; k < count; k++) {
            operations_work();
            sum += k;
        }
    }
    return sum == times * count * (count - 1) / 2;
}

static bool short_loops(int times)
{
    return loops(times, SHORT_LOOP);
}

static bool medium_loops(int times)
{
    return loops(times, MEDIUM_LOOP);
}

static bool long_loops(int times)
{
    return loops(times, LONG_LOOP);
}

static const struct operation {
    const char *name;
    bool (*run)(int times);
} operations[] = {
    {"parallel", regions},
    {"parallel-sum", regions_with_a_sum},
    {"parallel-sums", regions_with_two_sums},
    {"barrier", barriers},
    {"reduction-atomic", sums_of_one},
    {"reduction-lock", sums_of_two},
    {"reduction-tree", sums_by_tree},
    {"dynamic-4", short_loops},
    {"dynamic-64", medium_loops},
    {"dynamic-512", long_loops},
    {NULL, NULL},
};

void operations_run(const char *name, int times)
{
    const struct operation *operation = operations;
    while (operation->name && strcmp(operation->name, name) != 0)
        operation++;
    lone.first = 0;
    if (operation->name && operation->run(times))
        return;
    (void)fprintf(stderr, "%s: %s\n", name, operation->name ? "wrong result" : "no such operation");
    _Exit(EXIT_FAILURE);
}
