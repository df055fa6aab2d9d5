/* Jacobi sweeps of a five-point stencil over a square grid whose border is zero.
 * The grid starts as an eigenvector of the sweep, so every cell's last value is known.
 *
 *     stencil [SIDE [SWEEPS]] */
#include "kernel.h"

static void sweep(long width, const double *from, double *to)
{
#pragma omp parallel for
    for (long row = 1; row < width - 1; row++)
        for (long at = row * width + 1; at < (row + 1) * width - 1; at++)
            to[at] = 0.25 * (from[at - width] + from[at - 1] + from[at + 1] + from[at + width]);
}

int main(int argc, char **argv)
{
    kernel_usage(argc, argv, 2, "[SIDE [SWEEPS]]");
    long side = kernel_number(argc, argv, 1, 2500, 1000000);
    long sweeps = kernel_number(argc, argv, 2, 800, 100000000);
    long width = side + 2;
    double *grid = kernel_allocate(width * width, sizeof *grid);
    double *next = kernel_allocate(width * width, sizeof *next);

    /* Waves this short fade so fast that one stale row shows in the result. */
    long half_waves = 1 + side / 128;
    double angle = M_PI * (double)half_waves / (double)(side + 1);
    double *wave = kernel_allocate(width, sizeof *wave);
    for (long i = 1; i <= side; i++)
        wave[i] = sin(angle * (double)i);
#pragma omp parallel for
    for (long row = 1; row <= side; row++)
        for (long column = 1; column <= side; column++)
            grid[row * width + column] = wave[row] * wave[column];

    double start = omp_get_wtime();
    for (long done = 0; done < sweeps; done++) {
        sweep(width, grid, next);
        double *swept = next;
        next = grid;
        grid = swept;
    }
    double seconds = omp_get_wtime() - start;

    double fading = pow(cos(angle), (double)sweeps), squares = 0;
    for (long row = 1; row <= side; row++)
        for (long column = 1; column <= side; column++) {
            double cell = grid[row * width + column];
            kernel_expect("a cell", cell, fading * wave[row] * wave[column], 1e-11);
            squares += cell * cell;
        }
    printf("%ld x %ld cells, %ld sweeps: norm %.15g\n", side, side, sweeps, sqrt(squares));
    kernel_report_time(seconds);
    free(wave);
    free(next);
    free(grid);
    return 0;
}
