/* The embarrassingly parallel kernel of the NAS Parallel Benchmarks, written from its specification: pairs of
 * Gaussian deviates by the polar method, summed and counted in square rings.
 *
 *     ep [S|W|A|B|C] */
#include "kernel.h"

#define SEED 271828183
#define RINGS 10
#define BATCH_PAIRS 65536

/* In the order of KERNEL_CLASSES, with the published sums. */
static const struct problem {
    int log_pairs;
    double sum_x, sum_y;
} problems[] = {
    {24, -3.247834652034740e3, -6.958407078382297e3}, {25, -2.863319731645753e3, -6.320053679109499e3},
    {28, -4.295875165629892e3, -1.580732573678431e4}, {30, 4.033815542441498e4, -2.660669192809235e4},
    {32, 4.764367927995374e4, -8.084072988043731e4},
};

static uint64_t state_after(long draws)
{
    uint64_t state = SEED;
    for (uint64_t power = KERNEL_MULTIPLIER; draws; draws /= 2, power = kernel_product(power, power))
        if (draws % 2)
            state = kernel_product(state, power);
    return state;
}

int main(int argc, char **argv)
{
    size_t class = kernel_class(argc, argv);
    const struct problem *problem = &problems[class];
    long batches = (1L << problem->log_pairs) / BATCH_PAIRS;
    double sum_x = 0, sum_y = 0;
    long rings[RINGS] = {0};

    double start = omp_get_wtime();
#pragma omp parallel for reduction(+ : sum_x, sum_y, rings)
    for (long batch = 0; batch < batches; batch++) {
        uint64_t state = state_after(2 * batch * BATCH_PAIRS);
        for (int pair = 0; pair < BATCH_PAIRS; pair++) {
            double x = 2 * kernel_random(&state) - 1;
            double y = 2 * kernel_random(&state) - 1;
            double square = x * x + y * y;
            if (square > 1)
                continue;
            double scale = sqrt(-2 * log(square) / square);
            sum_x += x * scale;
            sum_y += y * scale;
            rings[(int)(scale * (fabs(x) > fabs(y) ? fabs(x) : fabs(y)))]++;
        }
    }
    double seconds = omp_get_wtime() - start;

    kernel_expect("the sum of x", sum_x, problem->sum_x, 1e-8 * fabs(problem->sum_x));
    kernel_expect("the sum of y", sum_y, problem->sum_y, 1e-8 * fabs(problem->sum_y));
    printf("class %c: sums %.6e %.6e, rings", KERNEL_CLASSES[class], sum_x, sum_y);
    for (int ring = 0; ring < RINGS; ring++)
        printf(" %ld", rings[ring]);
    putchar('\n');
    kernel_report_time(seconds);
    return 0;
}
