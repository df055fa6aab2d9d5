/* Bodies that attract one another, all pairs at every step. They start at rest, so their momentum stays zero
 * unless a force is missed, or is computed from a stale position.
 *
 *     nbody [BODIES [STEPS]] */
#include "kernel.h"

#define TIME_STEP 0.01
#define SOFTENING 0.01

struct vector {
    double x, y, z;
};

struct body {
    struct vector at;
    double mass;
};

static struct vector plus(struct vector base, double scale, struct vector other)
{
    return (struct vector){base.x + scale * other.x, base.y + scale * other.y, base.z + scale * other.z};
}

static double squared(struct vector vector)
{
    return vector.x * vector.x + vector.y * vector.y + vector.z * vector.z;
}

static struct vector pull(struct vector at, long count, const struct body *bodies)
{
    struct vector sum = {0};
    for (long i = 0; i < count; i++) {
        struct vector apart = plus(bodies[i].at, -1, at);
        double square = squared(apart) + SOFTENING;
        sum = plus(sum, bodies[i].mass / (square * sqrt(square)), apart);
    }
    return sum;
}

static void step(long count, struct body *bodies, struct vector *velocities)
{
#pragma omp parallel for
    for (long i = 0; i < count; i++)
        velocities[i] = plus(velocities[i], TIME_STEP, pull(bodies[i].at, count, bodies));
#pragma omp parallel for
    for (long i = 0; i < count; i++)
        bodies[i].at = plus(bodies[i].at, TIME_STEP, velocities[i]);
}

static struct vector centre_of_mass(long count, const struct body *bodies)
{
    struct vector sum = {0};
    for (long i = 0; i < count; i++)
        sum = plus(sum, bodies[i].mass, bodies[i].at);
    return sum;
}

int main(int argc, char **argv)
{
    kernel_usage(argc, argv, 2, "[BODIES [STEPS]]");
    long count = kernel_number(argc, argv, 1, 8192, 100000000);
    long steps = kernel_number(argc, argv, 2, 20, 100000000);
    struct body *bodies = kernel_allocate(count, sizeof *bodies);
    struct vector *velocities = kernel_allocate(count, sizeof *velocities);
    uint64_t state = 141421357;
    for (long i = 0; i < count; i++) {
        bodies[i].at.x = kernel_random(&state);
        bodies[i].at.y = kernel_random(&state);
        bodies[i].at.z = kernel_random(&state);
        bodies[i].mass = 2 * kernel_random(&state) / (double)count;
    }
    struct vector centre = centre_of_mass(count, bodies);

    double start = omp_get_wtime();
    for (long done = 0; done < steps; done++)
        step(count, bodies, velocities);
    double seconds = omp_get_wtime() - start;

    struct vector momentum = {0};
    double energy = 0;
    long resting = 0;
    for (long i = 0; i < count; i++) {
        momentum = plus(momentum, bodies[i].mass, velocities[i]);
        energy += bodies[i].mass * squared(velocities[i]) / 2;
        resting += count > 1 && squared(velocities[i]) == 0;
    }
    double rounding = 1e-13 * (double)steps;
    kernel_expect("the number of bodies at rest", (double)resting, 0, 0);
    kernel_expect("the momentum", sqrt(squared(momentum)), 0, rounding);
    kernel_expect("the centre's drift", sqrt(squared(plus(centre_of_mass(count, bodies), -1, centre))), 0,
                  rounding * (double)steps);
    printf("%ld bodies, %ld steps: kinetic energy %.15g\n", count, steps, energy);
    kernel_report_time(seconds);
    free(velocities);
    free(bodies);
    return 0;
}
