/* Lloyd's k-means, for a fixed number of iterations. One thread makes the points, as if it read them.
 * Coordinates are whole numbers, so their sums are exact in any order.
 *
 *     kmeans [POINTS [ITERATIONS]] */
#include "kernel.h"

#define DIMENSIONS 16
#define CLUSTERS 32

struct point {
    float at[DIMENSIONS];
};

struct totals {
    double sums[CLUSTERS][DIMENSIONS];
    long members[CLUSTERS];
};

static int nearest(const struct point *point, const struct point *centres)
{
    int best = 0;
    float least = INFINITY;
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        float distance = 0;
        for (int d = 0; d < DIMENSIONS; d++) {
            float apart = point->at[d] - centres[cluster].at[d];
            distance += apart * apart;
        }
        if (distance < least) {
            least = distance;
            best = cluster;
        }
    }
    return best;
}

static void assign(long count, const struct point *points, const struct point *centres, int *labels,
                   struct totals *totals)
{
    double sums[CLUSTERS][DIMENSIONS] = {0};
    long members[CLUSTERS] = {0};
#pragma omp parallel for reduction(+ : sums, members)
    for (long i = 0; i < count; i++) {
        int cluster = nearest(&points[i], centres);
        labels[i] = cluster;
        members[cluster]++;
        for (int d = 0; d < DIMENSIONS; d++)
            sums[cluster][d] += points[i].at[d];
    }
    memcpy(totals->sums, sums, sizeof sums);
    memcpy(totals->members, members, sizeof members);
}

static void move_centres(const struct totals *totals, struct point *centres)
{
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        for (int d = 0; d < DIMENSIONS && totals->members[cluster]; d++)
            centres[cluster].at[d] = (float)(totals->sums[cluster][d] / (double)totals->members[cluster]);
}

/* Repeats the last iteration. Earlier ones show in the checksum that it returns. */
static uint64_t check(long count, const struct point *points, const struct point *centres, const int *labels,
                      const struct totals *totals)
{
    struct totals wanted = {0};
    uint64_t checksum = 0;
    for (long i = 0; i < count; i++) {
        int cluster = nearest(&points[i], centres);
        kernel_expect("a point's cluster", labels[i], cluster, 0);
        wanted.members[cluster]++;
        for (int d = 0; d < DIMENSIONS; d++)
            wanted.sums[cluster][d] += points[i].at[d];
        checksum = checksum * 33 + (uint64_t)cluster;
    }
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        kernel_expect("a cluster's size", (double)totals->members[cluster], (double)wanted.members[cluster],
                      0);
        for (int d = 0; d < DIMENSIONS; d++)
            kernel_expect("a cluster's sum", totals->sums[cluster][d], wanted.sums[cluster][d], 0);
    }
    return checksum;
}

int main(int argc, char **argv)
{
    kernel_usage(argc, argv, 2, "[POINTS [ITERATIONS]]");
    long count = kernel_number(argc, argv, 1, 400000, 10000000000);
    long iterations = kernel_number(argc, argv, 2, 40, 100000000);
    struct point *points = kernel_allocate(count, sizeof *points);
    int *labels = kernel_allocate(count, sizeof *labels);
    uint64_t state = 161803399;
    for (long i = 0; i < count; i++)
        for (int d = 0; d < DIMENSIONS; d++)
            points[i].at[d] = (float)floor(256 * kernel_random(&state));
    struct point centres[CLUSTERS];
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        centres[cluster] = points[cluster % count];

    struct totals totals = {0};
    double start = omp_get_wtime();
    for (long done = 0; done < iterations; done++) {
        move_centres(&totals, centres);
        assign(count, points, centres, labels, &totals);
    }
    double seconds = omp_get_wtime() - start;

    unsigned long long checksum = check(count, points, centres, labels, &totals);
    printf("%ld points, %ld iterations: checksum %016llx\n", count, iterations, checksum);
    kernel_report_time(seconds);
    free(labels);
    free(points);
    return 0;
}
