/* Repeats one loop, and prints a checksum that does not depend on the team.
 *
 *     shapes SHAPE [REPEATS]
 *
 * regular, rising and falling are schedule(runtime) loops; the last two are triangular. static is the regular
 * loop under the default schedule, and barriers is the same work in 2,000 short loops. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 6000L
#define MEAN_STEPS 12000L
#define PIECES 2000
#define MAX_REPEATS 1000000

static uint64_t work(long iteration, long steps)
{
    uint64_t value = (uint64_t)iteration + 1;
    for (long step = 0; step < steps; step++)
        value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return value;
}

#define SHAPE(name, pragma, steps)                                                                           \
    static uint64_t name(void)                                                                               \
    {                                                                                                        \
        uint64_t sum = 0;                                                                                    \
        _Pragma(pragma) for (long i = 0; i < COUNT; i++) sum += work(i, steps);                              \
        return sum;                                                                                          \
    }

SHAPE(regular, "omp parallel for schedule(runtime) reduction(+ : sum)", MEAN_STEPS)
SHAPE(rising, "omp parallel for schedule(runtime) reduction(+ : sum)", 2 * MEAN_STEPS * i / COUNT)
SHAPE(falling, "omp parallel for schedule(runtime) reduction(+ : sum)", 2 * MEAN_STEPS * (COUNT - i) / COUNT)
SHAPE(compiled_in, "omp parallel for reduction(+ : sum)", MEAN_STEPS)

static uint64_t barriers(void)
{
    uint64_t sum = 0;
#pragma omp parallel reduction(+ : sum)
    for (int piece = 0; piece < PIECES; piece++) {
#pragma omp for
        for (long i = 0; i < COUNT / 100; i++)
            sum += work(i + piece, 100 * MEAN_STEPS / PIECES);
    }
    return sum;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        uint64_t (*loop)(void);
    } shapes[] = {{"regular", regular},
                  {"rising", rising},
                  {"falling", falling},
                  {"static", compiled_in},
                  {"barriers", barriers}};
    char *end = "";
    long repeats = argc > 2 ? strtol(argv[2], &end, 10) : 50;
    if (*end || repeats < 1 || repeats > MAX_REPEATS) {
        (void)fprintf(stderr, "shapes: '%s' is not a whole number from 1 to %d\n", argv[2], MAX_REPEATS);
        return 2;
    }
    const char *name = argc > 1 ? argv[1] : "";
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        if (strcmp(name, shapes[shape].name) != 0)
            continue;
        uint64_t sum = 0;
        for (long repeat = 0; repeat < repeats; repeat++) {
            uint64_t (*volatile loop)(void) = shapes[shape].loop;
            sum += loop();
        }
        printf("%s: %016llx\n", name, (unsigned long long)sum);
        return 0;
    }
    (void)fprintf(stderr, "shapes: '%s' is not regular, rising, falling, static or barriers\n", name);
    return 2;
}
