/* Transforms a seeded cube with FFTW, and writes the result's bytes. */
#include <fftw3.h>
#include <omp.h>
#include <stdlib.h>

#define SIDE 60
#define COUNT ((size_t)SIDE * SIDE * SIDE)

int main(void)
{
    if (!fftw_init_threads())
        return 1;
    fftw_plan_with_nthreads(omp_get_max_threads());
    fftw_complex *cube = fftw_alloc_complex(COUNT);
    /* A measured plan would differ from run to run. */
    fftw_plan plan = fftw_plan_dft_3d(SIDE, SIDE, SIDE, cube, cube, FFTW_FORWARD, FFTW_ESTIMATE);
    unsigned short seed[3] = {1};
    for (size_t i = 0; i < 2 * COUNT; i++)
        cube[i / 2][i % 2] = erand48(seed);
    fftw_execute(plan);
    return fwrite(cube, sizeof *cube, COUNT, stdout) != COUNT;
}
