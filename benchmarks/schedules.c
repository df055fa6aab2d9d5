/* Times even and uneven loops, short and long, under the static, guided and HetProbe schedules of libopenpop.
 * The schedules take turns, and each keeps its best round.
 *
 *     OMP_SCHEDULE=hetprobe openpop run benchmarks/schedules */
#include <math.h>
#include <omp.h>
#include <stdio.h>

#define ROUNDS 9
#define ROUND_SECONDS 0.02

static void compute(long steps)
{
    double value = 1;
    for (long i = 0; i < steps; i++) {
        value = value * 0.5 + 1;
        __asm__ volatile("" : : "g"(value));
    }
}

/* HetProbe remembers each loop in the code, so every shape has its own. */
#define SHAPE(name, count, steps)                                                                            \
    static void name(void)                                                                                   \
    {                                                                                                        \
        _Pragma("omp parallel for schedule(runtime)") for (long i = 0; i < (count); i++) compute(steps);     \
    }

SHAPE(even_tiny, 256, 2)
SHAPE(even_short, 2000, 20)
SHAPE(even_long, 20000, 200)
SHAPE(rising_short, 2000, i / 50)
SHAPE(rising_long, 20000, i / 50)
SHAPE(falling_long, 20000, (20000 - i) / 50)

static double seconds_for_each(void (*loop)(void))
{
    double start = omp_get_wtime();
    double elapsed;
    long runs = 0;
    do {
        loop();
        runs++;
        elapsed = omp_get_wtime() - start;
    } while (elapsed < ROUND_SECONDS);
    return elapsed / (double)runs;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*loop)(void);
    } shapes[] = {{"even, tiny", even_tiny},     {"even, short", even_short},
                  {"even, long", even_long},     {"rising, short", rising_short},
                  {"rising, long", rising_long}, {"falling, long", falling_long}};
    /* omp_set_schedule has no number for HetProbe: `auto` brings back the one from OMP_SCHEDULE. */
    const omp_sched_t kinds[] = {omp_sched_static, omp_sched_guided, omp_sched_auto};

    printf("%-14s %10s %10s %10s  (microseconds a loop)\n", "", "static", "guided", "auto");
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        double best[] = {INFINITY, INFINITY, INFINITY};
        for (int turn = 0; turn < 3 * ROUNDS; turn++) {
            omp_set_schedule(kinds[turn % 3], 0);
            best[turn % 3] = fmin(best[turn % 3], 1e6 * seconds_for_each(shapes[shape].loop));
        }
        printf("%-14s %10.2f %10.2f %10.2f\n", shapes[shape].name, best[0], best[1], best[2]);
    }
    return 0;
}
