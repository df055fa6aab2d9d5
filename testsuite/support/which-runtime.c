/* Runs a parallel region, then prints the real path of every OpenMP runtime in the process, one a line. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_if_runtime(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    char *path = realpath(object->dlpi_name, NULL);
    if (path && strstr(strrchr(path, '/'), "/libgomp"))
        puts(path);
    free(path);
    return 0;
}

int main(void)
{
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    dl_iterate_phdr(print_if_runtime, NULL);
    return threads == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
