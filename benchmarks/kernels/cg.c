/* The conjugate gradient kernel of the NAS Parallel Benchmarks, written from its specification: inverse
 * iteration for an eigenvalue of a random sparse matrix.
 *
 *     cg [S|W|A|B|C] */
#include "kernel.h"

#define SEED 314159265
#define LEAST_EIGENVALUE 0.1
#define CG_STEPS 25
#define MOST_ENTRIES 16

/* In the order of KERNEL_CLASSES, with the published zeta. */
static const struct problem {
    int order, entries, iterations;
    double shift, zeta;
} problems[] = {
    {1400, 7, 15, 10, 8.5971775078648},     {7000, 8, 15, 12, 10.362595087124},
    {14000, 11, 15, 20, 17.130235054029},   {75000, 13, 75, 60, 22.712745482631},
    {150000, 15, 75, 110, 28.973605592845},
};

/* The matrix is a weighted sum of the outer products of these, one for each row. */
struct factor {
    int count;
    double weight;
    struct entry {
        int index;
        double value;
        /* The entries of all factors that have the same index form a list. */
        const struct entry *next;
        const struct factor *factor;
    } entries[MOST_ENTRIES];
};

struct matrix {
    int order;
    long *starts;
    int *columns;
    double *values;
};

/* Gives `factor->count` if the index is absent. */
static int find(const struct factor *factor, int index)
{
    int place = 0;
    while (place < factor->count && factor->entries[place].index != index)
        place++;
    return place;
}

static void draw_factor(const struct problem *problem, int row, uint64_t *state, struct factor *factor)
{
    int range = 1;
    while (range < problem->order)
        range *= 2;
    while (factor->count < problem->entries) {
        double value = kernel_random(state);
        int index = (int)(range * kernel_random(state));
        if (index < problem->order && find(factor, index) == factor->count)
            factor->entries[factor->count++] = (struct entry){.index = index, .value = value};
    }
    int place = find(factor, row);
    factor->entries[place] = (struct entry){.index = row, .value = 0.5};
    factor->count += place == factor->count;
    factor->weight = pow(LEAST_EIGENVALUE, (double)row / problem->order);
}

static int by_value(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* `sums` has a zero for each column, and is left so. No term is zero, so a sum that is has not begun. */
static void fill_row(struct matrix *matrix, int row, const struct entry *list, double diagonal, double *sums)
{
    long start = matrix->starts[row], end = start;
    for (const struct entry *mine = list; mine; mine = mine->next)
        for (int i = 0; i < mine->factor->count; i++) {
            const struct entry *other = &mine->factor->entries[i];
            if (sums[other->index] == 0)
                matrix->columns[end++] = other->index;
            sums[other->index] += mine->factor->weight * mine->value * other->value;
        }
    sums[row] += diagonal;
    qsort(matrix->columns + start, (size_t)(end - start), sizeof *matrix->columns, by_value);
    for (long at = start; at < end; at++) {
        matrix->values[at] = sums[matrix->columns[at]];
        sums[matrix->columns[at]] = 0;
    }
    matrix->starts[row + 1] = end;
}

static struct matrix make_matrix(const struct problem *problem)
{
    int order = problem->order;
    struct factor *factors = kernel_allocate(order, sizeof *factors);
    const struct entry **lists = kernel_allocate(order, sizeof *lists);
    uint64_t state = kernel_product(SEED, KERNEL_MULTIPLIER);
    for (int row = 0; row < order; row++) {
        draw_factor(problem, row, &state, &factors[row]);
        for (int i = 0; i < factors[row].count; i++) {
            struct entry *entry = &factors[row].entries[i];
            entry->factor = &factors[row];
            entry->next = lists[entry->index];
            lists[entry->index] = entry;
        }
    }
    long most = (long)order * (problem->entries + 1) * (problem->entries + 1);
    struct matrix matrix = {order, kernel_allocate(order + 1, sizeof(long)),
                            kernel_allocate(most, sizeof(int)), kernel_allocate(most, sizeof(double))};
    double *sums = kernel_allocate(order, sizeof *sums);
    for (int row = 0; row < order; row++)
        fill_row(&matrix, row, lists[row], LEAST_EIGENVALUE - problem->shift, sums);
    free(sums);
    free(lists);
    free(factors);
    return matrix;
}

static void multiply(const struct matrix *matrix, const double *vector, double *product)
{
#pragma omp parallel for
    for (int row = 0; row < matrix->order; row++) {
        double sum = 0;
        for (long at = matrix->starts[row]; at < matrix->starts[row + 1]; at++)
            sum += matrix->values[at] * vector[matrix->columns[at]];
        product[row] = sum;
    }
}

static double dot(int order, const double *left, const double *right)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < order; i++)
        sum += left[i] * right[i];
    return sum;
}

/* Solves A z = x, and returns the residual's norm. `room` holds three vectors. */
static double solve(const struct matrix *matrix, const double *x, double *z, double *room)
{
    int order = matrix->order;
    double *r = room, *p = r + order, *q = p + order;
#pragma omp parallel for
    for (int i = 0; i < order; i++) {
        z[i] = 0;
        r[i] = p[i] = x[i];
    }
    double rho = dot(order, r, r);
    for (int step = 0; step < CG_STEPS; step++) {
        multiply(matrix, p, q);
        double alpha = rho / dot(order, p, q), former = rho;
        rho = 0;
#pragma omp parallel for reduction(+ : rho)
        for (int i = 0; i < order; i++) {
            z[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            rho += r[i] * r[i];
        }
        double beta = rho / former;
#pragma omp parallel for
        for (int i = 0; i < order; i++)
            p[i] = r[i] + beta * p[i];
    }
    multiply(matrix, z, q);
    double squares = 0;
#pragma omp parallel for reduction(+ : squares)
    for (int i = 0; i < order; i++)
        squares += (x[i] - q[i]) * (x[i] - q[i]);
    return sqrt(squares);
}

int main(int argc, char **argv)
{
    size_t class = kernel_class(argc, argv);
    const struct problem *problem = &problems[class];
    int order = problem->order;
    struct matrix matrix = make_matrix(problem);
    double *x = kernel_allocate(5L * order, sizeof *x), *z = x + order;
    for (int i = 0; i < order; i++)
        x[i] = 1;

    double zeta = 0, residual = 0, start = omp_get_wtime();
    for (int iteration = 0; iteration < problem->iterations; iteration++) {
        residual = solve(&matrix, x, z, z + order);
        zeta = problem->shift + 1 / dot(order, x, z);
        double scale = 1 / sqrt(dot(order, z, z));
#pragma omp parallel for
        for (int i = 0; i < order; i++)
            x[i] = scale * z[i];
    }
    double seconds = omp_get_wtime() - start;

    kernel_expect("zeta", zeta, problem->zeta, 1e-10);
    kernel_expect("the residual", residual, 0, 1e-10);
    printf("class %c: zeta %.8f\n", KERNEL_CLASSES[class], zeta);
    kernel_report_time(seconds);
    free(x);
    free(matrix.values);
    free(matrix.columns);
    free(matrix.starts);
    return 0;
}
