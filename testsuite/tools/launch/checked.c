/* A correct program for the sanitizers. With an argument it has the error of that name. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEAM 3

static int shares[TEAM * 16], contested;
void **holder;

int main(int argc, char **argv)
{
    const char *error = argc > 1 ? argv[1] : "";
    int total = 0;
    for (int round = 0; round < 3; round++) {
        memset(shares, 0, sizeof shares);
#pragma omp parallel num_threads(TEAM)
        {
#pragma omp for schedule(dynamic)
            for (int i = 0; i < 100; i++)
                shares[omp_get_thread_num() * 16]++;
            if (strcmp(error, "race") == 0)
                contested++;
        }
        for (int i = 0; i < TEAM * 16; i++)
            total += shares[i];
    }
    holder = omp_alloc(sizeof *holder, omp_default_mem_alloc);
    holder[strcmp(error, "overflow") == 0] = malloc(100);
    for (int i = 0; i < 10 && strcmp(error, "leak") == 0; i++)
        *(void *volatile *)holder = malloc(100);
    printf("%d", total);
    return 0;
}
