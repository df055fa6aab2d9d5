/* Blocked LU factorisation in place. The diagonal dominates, so no pivoting is needed.
 * The check multiplies one vector by the matrix before, and by the factors after.
 *
 *     lu [ORDER] */
#include "kernel.h"

#define BLOCK 48

struct range {
    long first, end;
};

static struct range block(long first, long order)
{
    return (struct range){first, first + BLOCK < order ? first + BLOCK : order};
}

static void subtract_row(double *restrict row, double factor, const double *restrict pivot,
                         struct range columns)
{
#pragma omp simd
    for (long column = columns.first; column < columns.end; column++)
        row[column] -= factor * pivot[column];
}

/* Finds these rows' multipliers in the pivots' columns. */
static void eliminate(double *matrix, long order, struct range rows, struct range pivots)
{
    for (long row = rows.first; row < rows.end; row++)
        for (long pivot = pivots.first; pivot < pivots.end && pivot < row; pivot++) {
            double factor = matrix[row * order + pivot] /= matrix[pivot * order + pivot];
            subtract_row(&matrix[row * order], factor, &matrix[pivot * order],
                         (struct range){pivot + 1, pivots.end});
        }
}

/* Applies the multipliers to columns on the pivots' right. */
static void update(double *matrix, long order, struct range rows, struct range pivots, struct range columns)
{
    for (long row = rows.first; row < rows.end; row++)
        for (long pivot = pivots.first; pivot < pivots.end && pivot < row; pivot++)
            subtract_row(&matrix[row * order], matrix[row * order + pivot], &matrix[pivot * order], columns);
}

static void factorise(double *matrix, long order)
{
    for (long first = 0; first < order; first += BLOCK) {
        struct range pivots = block(first, order);
        eliminate(matrix, order, pivots, pivots);
#pragma omp parallel for
        for (long other = pivots.end; other < order; other += BLOCK) {
            update(matrix, order, pivots, pivots, block(other, order));
            eliminate(matrix, order, block(other, order), pivots);
        }
#pragma omp parallel for collapse(2)
        for (long row = pivots.end; row < order; row += BLOCK)
            for (long column = pivots.end; column < order; column += BLOCK)
                update(matrix, order, block(row, order), pivots, block(column, order));
    }
}

static double dot(const double *row, const double *vector, long first, long end)
{
    double sum = 0;
    for (long i = first; i < end; i++)
        sum += row[i] * vector[i];
    return sum;
}

int main(int argc, char **argv)
{
    kernel_usage(argc, argv, 1, "[ORDER]");
    long order = kernel_number(argc, argv, 1, 3000, 1000000);
    double *matrix = kernel_allocate(order * order, sizeof *matrix);
    double *probe = kernel_allocate(3 * order, sizeof *probe), *wanted = probe + order,
           *upper = wanted + order;
    uint64_t state = 173205081;
    for (long i = 0; i < order * order; i++)
        matrix[i] = kernel_random(&state) + (i % (order + 1) ? 0 : (double)order);
    for (long i = 0; i < order; i++)
        probe[i] = kernel_random(&state);
    for (long row = 0; row < order; row++)
        wanted[row] = dot(&matrix[row * order], probe, 0, order);

    double start = omp_get_wtime();
    factorise(matrix, order);
    double seconds = omp_get_wtime() - start;

    double log_determinant = 0;
    for (long row = 0; row < order; row++) {
        upper[row] = dot(&matrix[row * order], probe, row, order);
        kernel_expect("a row of the factors' product", upper[row] + dot(&matrix[row * order], upper, 0, row),
                      wanted[row], 1e-11 * wanted[row]);
        log_determinant += log(matrix[row * order + row]);
    }
    printf("order %ld: log determinant %.15g\n", order, log_determinant);
    kernel_report_time(seconds);
    free(probe);
    free(matrix);
    return 0;
}
