/* Multiplies and factors seeded matrices with OpenBLAS, and writes the result's bytes. */
#include <stdio.h>
#include <stdlib.h>

#define SIDE 400
#define COUNT ((size_t)SIDE * SIDE)

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);
void dgetrf_(const int *, const int *, double *, const int *, int *, int *);

int main(void)
{
    static double factor[COUNT];
    static double product[COUNT];
    static int pivots[SIDE];
    unsigned short seed[3] = {1};
    for (size_t i = 0; i < COUNT; i++)
        factor[i] = erand48(seed);

    const int side = SIDE;
    const double one = 1;
    int failure;
    dgemm_("N", "T", &side, &side, &side, &one, factor, &side, factor, &side, &one, product, &side);
    dgetrf_(&side, &side, product, &side, pivots, &failure);
    return failure || fwrite(product, sizeof product, 1, stdout) != 1;
}
