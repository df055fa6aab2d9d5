/* What a job pays for a region, a barrier and a remote array. Run it on two nodes with --placement spread.
 * Prints a name and a number on each line. An argument picks one of them. */
#include <omp.h>
#include <openpop.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma weak openpop_get_node_num

enum {
    ROUNDS = 5000,
    ARRAY_SIZE = 256 << 20
};

static void require(int truth, const char *otherwise)
{
    if (!truth) {
        (void)fprintf(stderr, "link: %s\n", otherwise);
        exit(1);
    }
}

static void empty_regions(void)
{
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(2)
        __asm__ volatile("");
    }
}

static void regions_with_an_argument(void)
{
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(2)
        require(round < ROUNDS, "a wrong argument");
    }
}

static void reductions(void)
{
    int sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(2) reduction(+ : sum)
        sum++;
    }
    require(sum == 2 * ROUNDS, "a wrong sum");
}

static void barriers(void)
{
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp barrier
    }
}

static double read_mb_per_s(void)
{
    long count = ARRAY_SIZE / sizeof(long), *numbers = malloc(ARRAY_SIZE), total = 0;
    require(numbers != NULL, "no memory");
    for (long i = 0; i < count; i++)
        numbers[i] = i;
    double began = omp_get_wtime();
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        long sum = 0;
#pragma omp simd reduction(+ : sum)
        for (long i = 0; i < count; i++)
            sum += numbers[i];
        total = sum;
    }
    double rate = ARRAY_SIZE * 1e-6 / (omp_get_wtime() - began);
    require(total == count * (count - 1) / 2, "a wrong sum");
    free(numbers);
    return rate;
}

static int second_thread_is_away(void)
{
    int away = 0;
#pragma omp parallel num_threads(2) reduction(+ : away)
    away = openpop_get_node_num && openpop_get_node_num() != 0;
    return away;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } loops[] = {{"region-us", empty_regions},
                 {"region-with-argument-us", regions_with_an_argument},
                 {"region-with-reduction-us", reductions},
                 {"barrier-us", barriers}};
    require(second_thread_is_away(), "run me with: openpop run -n 2 --placement spread");
    int shown = 0;
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        if (count > 1 && strcmp(arguments[1], loops[i].name) != 0)
            continue;
        double began = omp_get_wtime();
        loops[i].run();
        shown = printf("%s %.2f\n", loops[i].name, (omp_get_wtime() - began) * 1e6 / ROUNDS);
    }
    if (count == 1 || strcmp(arguments[1], "read-mb/s") == 0)
        shown = printf("read-mb/s %.0f\n", read_mb_per_s());
    require(shown, "there is no figure of that name");
    require(second_thread_is_away(), "the team has left the second node: use --placement spread");
    return 0;
}
