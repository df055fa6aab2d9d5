/* Prices a book of American put options on binomial trees, under several scenarios of volatility.
 * An ordinary OpenMP program. It sums whole cents, so its output does not depend on the team's size.
 *
 *     pricing [OPTIONS [SCENARIOS]] */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS 256
#define RATE 0.03
#define MAX_ARGUMENT 100000000L

struct option {
    double spot;
    double strike;
    double years;
    double volatility;
};

static double price(const struct option *option, double stress)
{
    double step = option->years / STEPS;
    double up = exp(option->volatility * stress * sqrt(step));
    double growth = exp(RATE * step);
    double chance = (growth - 1 / up) / (up - 1 / up);
    double if_up = chance / growth;
    double if_down = (1 - chance) / growth;

    double stock[STEPS + 1];
    double value[STEPS + 1];
    for (int i = 0; i <= STEPS; i++) {
        stock[i] = i == 0 ? option->spot * pow(up, -STEPS) : stock[i - 1] * up * up;
        value[i] = fmax(option->strike - stock[i], 0);
    }
    for (int level = STEPS; level > 0; level--)
        for (int i = 0; i < level; i++) {
            stock[i] *= up;
            double held = if_up * value[i + 1] + if_down * value[i];
            double exercised = option->strike - stock[i];
            value[i] = held > exercised ? held : exercised;
        }
    return value[0];
}

static struct option make_option(long number)
{
    return (struct option){.spot = 80 + (double)(number * 37 % 401) / 10,
                           .strike = 90 + (double)(number * 11 % 21),
                           .years = 0.25 + (double)(number % 8) / 4,
                           .volatility = 0.15 + (double)(number * 7 % 26) / 100};
}

static long argument(int argc, char **argv, int index, long fallback)
{
    if (index >= argc)
        return fallback;
    char *end;
    errno = 0;
    long value = strtol(argv[index], &end, 10);
    if (errno == 0 && *end == '\0' && value >= 1 && value <= MAX_ARGUMENT)
        return value;
    (void)fprintf(stderr, "pricing: '%s' is not a whole number from 1 to %ld\n", argv[index], MAX_ARGUMENT);
    exit(2);
}

int main(int argc, char **argv)
{
    long count = argument(argc, argv, 1, 20000);
    long scenarios = argument(argc, argv, 2, 5);
    struct option *book = calloc((size_t)count, sizeof *book);
    if (!book) {
        perror("pricing");
        return 1;
    }
    for (long i = 0; i < count; i++)
        book[i] = make_option(i);

    long long total = 0;
    for (long scenario = 0; scenario < scenarios; scenario++) {
        double stress = 1 + (double)scenario / (double)scenarios;
        long long cents = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : cents)
        for (long i = 0; i < count; i++)
            cents += llround(100 * price(&book[i], stress));
        total += cents;
    }
    printf("%ld options, %ld scenarios: worth %lld cents in all\n", count, scenarios, total);
    free(book);
    return 0;
}
