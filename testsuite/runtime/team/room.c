/* A program with much thread-local data. Prints the least stack that a worker has for its calls, in MiB and
 * to the nearest, or with an argument the address space that each worker adds beyond that data, in KiB. */
#include <omp.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "support/check.h"

#define WORKERS 16

__attribute__((used)) static _Thread_local char ballast[5 << 20];

static long address_space_kib(void)
{
    char text[100];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fgets(text, sizeof text, file));
    (void)fclose(file);
    return strtol(text, NULL, 10) * (getpagesize() >> 10);
}

static long space_with(int workers)
{
    int size = 0;
#pragma omp parallel num_threads(workers + 1) reduction(+ : size)
    size++;
    CHECK_EQUAL(size, workers + 1);
    return address_space_kib();
}

static size_t stack_left(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    CHECK_EQUAL(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)low;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1) {
        long before = space_with(1);
        printf("%ld\n", (space_with(1 + WORKERS) - before) / WORKERS - (long)(sizeof ballast >> 10));
        return 0;
    }
    size_t least = SIZE_MAX;
#pragma omp parallel num_threads(3) reduction(min : least)
    if (omp_get_thread_num() > 0)
        least = stack_left();
    printf("%zu\n", (least + (1 << 19)) >> 20);
    return 0;
}
