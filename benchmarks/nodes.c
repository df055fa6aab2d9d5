/* Kernels for jobs of several nodes. Each checks its result.
 *   nodes scatter [MILLIONS]  atomic updates at random places of a 32 MiB table, which cannot scale
 *   nodes mixed [MILLIONS]    the same in 20 parts, each followed by a region that scales
 *   nodes sweep MIB           one thread fills an array, all update it three times, and one reads it
 *   nodes move                the time to move a thread at a barrier, and to make a system call from afar */
#include <omp.h>
#include <openpop.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak openpop_get_num_domains
#pragma weak openpop_get_num_nodes
#pragma weak openpop_move_to_domain

static uint64_t mix(uint64_t number)
{
    number *= UINT64_C(0x9e3779b97f4a7c15);
    return (number ^ number >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static int scatter(long updates, int parts, long computing)
{
    enum {
        BITS = 22
    };
    static uint64_t table[1 << BITS];
    uint64_t sum = 0, odd = 0;
    for (int part = 0; part < parts; part++) {
#pragma omp parallel for
        for (long i = 0; i < updates / parts; i++) {
#pragma omp atomic
            table[mix((uint64_t)i) >> (64 - BITS)]++;
        }
#pragma omp parallel for reduction(+ : odd)
        for (long i = 0; i < computing / parts; i++)
            odd += mix(mix(mix((uint64_t)i))) >> 63;
    }
    for (long i = 0; i < 1 << BITS; i++)
        sum += table[i];
    return sum != (uint64_t)updates || odd * 3 < (uint64_t)computing || odd * 3 > 2 * (uint64_t)computing;
}

static int sweep(long mib)
{
    long count = mib << 17, wrong = 0, *numbers = malloc((size_t)count * sizeof *numbers);
    if (!numbers)
        return 1;
    for (long i = 0; i < count; i++)
        numbers[i] = i;
    for (int round = 0; round < 3; round++) {
#pragma omp parallel for
        for (long i = 0; i < count; i++)
            numbers[i] += i;
    }
    for (long i = 0; i < count; i++)
        wrong += numbers[i] != 4 * i;
    free(numbers);
    return wrong != 0;
}

static int move(void)
{
    enum {
        ROUNDS = 1000
    };
    if (!openpop_get_num_nodes || openpop_get_num_nodes() < 2) {
        (void)fputs("nodes: 'move' needs a job of several nodes\n", stderr);
        return 2;
    }
#pragma omp parallel num_threads(2)
    {
        int away = omp_get_thread_num() == 1, last = openpop_get_num_domains() - 1;
#pragma omp barrier
        double began = omp_get_wtime();
        for (int round = 0; round < ROUNDS && away; round++)
            getppid();
        double called = omp_get_wtime();
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp barrier
        }
        double met = omp_get_wtime();
        for (int round = 0; round < ROUNDS; round++) {
            if (away)
                openpop_move_to_domain(round % 2 ? last : 0);
#pragma omp barrier
        }
        double moved = omp_get_wtime();
        if (away)
            printf("system call (there and back) %.0f us, barrier %.0f us, barrier with a move %.0f us\n",
                   (called - began) * 1e6 / ROUNDS, (met - called) * 1e6 / ROUNDS,
                   (moved - met) * 1e6 / ROUNDS);
    }
    return 0;
}

int main(int count, char **arguments)
{
    char *end = "";
    long number = count > 2 ? strtol(arguments[2], &end, 10) : 400;
    if (count > 1 && count <= 3 && !*end && number > 0 && number <= 1 << 20) {
        if (strcmp(arguments[1], "scatter") == 0)
            return scatter(number * 1000000, 1, 0);
        if (strcmp(arguments[1], "mixed") == 0)
            return scatter(number * 1000000, 20, number * 10000000);
        if (strcmp(arguments[1], "sweep") == 0)
            return sweep(number);
        if (strcmp(arguments[1], "move") == 0)
            return move();
    }
    (void)fputs("usage: nodes scatter [MILLIONS] | mixed [MILLIONS] | sweep [MIB] | move; the numbers run "
                "from 1 to 1048576\n",
                stderr);
    return 2;
}
