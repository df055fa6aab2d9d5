/* Prices a book of American put options on binomial trees, under several scenarios of volatility.
 * It sums whole cents, which is exact in any order. The check prices a sample again.
 *
 *     pricing [OPTIONS [SCENARIOS]] */
#include "kernel.h"

#define STEPS 256
#define RATE 0.03
#define SAMPLE_STRIDE 251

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

static long long cents(const struct option *option, long scenario, long scenarios)
{
    return llround(100 * price(option, 1 + (double)scenario / (double)scenarios));
}

int main(int argc, char **argv)
{
    kernel_usage(argc, argv, 2, "[OPTIONS [SCENARIOS]]");
    long count = kernel_number(argc, argv, 1, 20000, 100000000);
    long scenarios = kernel_number(argc, argv, 2, 5, 100000000);
    struct option *book = kernel_allocate(count, sizeof *book);
    for (long i = 0; i < count; i++)
        book[i] = make_option(i);

    long long total = 0, sampled = 0, priced = 0;
    double start = omp_get_wtime();
    for (long scenario = 0; scenario < scenarios; scenario++) {
#pragma omp parallel for schedule(runtime) reduction(+ : total, sampled, priced)
        for (long i = 0; i < count; i++) {
            long long worth = cents(&book[i], scenario, scenarios);
            total += worth;
            sampled += i % SAMPLE_STRIDE ? 0 : worth;
            priced++;
        }
    }
    double seconds = omp_get_wtime() - start;

    long long wanted = 0;
    for (long scenario = 0; scenario < scenarios; scenario++)
        for (long i = 0; i < count; i += SAMPLE_STRIDE)
            wanted += cents(&book[i], scenario, scenarios);
    kernel_expect("the number of prices", (double)priced, (double)(count * scenarios), 0);
    kernel_expect("the sample's worth", (double)sampled, (double)wanted, 0);
    printf("%ld options, %ld scenarios: worth %lld cents in all\n", count, scenarios, total);
    kernel_report_time(seconds);
    free(book);
    return 0;
}
