/* The cost of OpenMP's constructs, in the manner of EPCC: `constructs [--delay STEPS] [NAME...]` prints
 * `NAME NANOSECONDS` for each, the median of several batches. Every batch checks its result. It uses OpenMP
 * alone, so one binary times any runtime.
 *
 * No reference time is subtracted, because a ratio of two small differences is mostly noise. The bodies are
 * nearly empty instead, unless --delay lengthens them. */
#include "constructs.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH_SECONDS 0.004
#define MIN_BATCHES 3
#define MAX_BATCHES 31
#define CONSTRUCT_SECONDS 0.1
#define MAX_DELAY 1000000

int delay_steps;

static const struct construct {
    const char *name;
    bool (*run)(long count);
    long least_count;
    bool only_by_name;
} constructs[] = {
    {"parallel", run_parallel, 64, false},
    {"barrier", run_barrier, 64, false},
    {"single", run_single, 64, false},
    {"reduction", run_reduction, 64, false},
    {"dynamic-long", run_dynamic_long, 65536, false}, /* a chunk */
    {"dynamic-short", run_dynamic_short, 64, false},  /* a whole loop */
    {"tasks-recursive", run_tasks_recursive, FIBONACCI_TASKS, false},
    {"tasks-producer", run_tasks_producer, ARRAY_TASKS, false},
    {"tasks-depend", run_tasks_depend, ARRAY_TASKS, false},
    {"critical", run_critical, 4096, false},
    {"lock", run_lock, 4096, false},
    {"ordered", run_ordered, 64, false},
    {"floor-barrier", run_floor_barrier, 64, false},
    {"floor-handoff", run_floor_handoff, 64, false},
    {"ordered-static", run_ordered_static, 64, true},
    {"tasks-batches", run_tasks_batches, ARRAY_TASKS, true},
    {"tasks-chains", run_tasks_chains, ARRAY_TASKS, true},
    {"tasks-loop", run_tasks_loop, ARRAY_TASKS, true},
};

#define CONSTRUCTS_END (constructs + sizeof constructs / sizeof *constructs)

static double time_batch(const struct construct *construct, long count)
{
    double began = omp_get_wtime();
    if (!construct->run(count)) {
        (void)fprintf(stderr, "constructs: %s gave a wrong result\n", construct->name);
        exit(1);
    }
    return omp_get_wtime() - began;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static void measure(const struct construct *construct)
{
    /* Two slow batches in a row end the search, so that one interruption does not. */
    long count = construct->least_count;
    for (int slow = 0; slow < 2;) {
        slow = time_batch(construct, count) < BATCH_SECONDS ? 0 : slow + 1;
        count *= slow ? 1 : 2;
    }

    double seconds[MAX_BATCHES];
    size_t batches = 0;
    for (double spent = 0; batches < MIN_BATCHES || (batches < MAX_BATCHES && spent < CONSTRUCT_SECONDS);)
        spent += seconds[batches++] = time_batch(construct, count);
    qsort(seconds, batches, sizeof *seconds, ascending);
    printf("%s %.2f\n", construct->name, seconds[batches / 2] * 1e9 / (double)count);
    if (fflush(stdout) != 0)
        exit(1);
}

static const struct construct *named(const char *name)
{
    for (const struct construct *construct = constructs; construct < CONSTRUCTS_END; construct++)
        if (strcmp(construct->name, name) == 0)
            return construct;
    (void)fprintf(stderr, "constructs: there is no construct '%s'; choose from", name);
    for (const struct construct *construct = constructs; construct < CONSTRUCTS_END; construct++)
        (void)fprintf(stderr, " %s", construct->name);
    (void)fputs("\nusage: constructs --list | constructs [--delay STEPS] [NAME...]\n", stderr);
    exit(2);
}

static int read_delay(const char *text)
{
    char *end = NULL;
    long steps = strtol(text, &end, 10);
    if (end == text || *end || steps < 0 || steps > MAX_DELAY) {
        (void)fprintf(stderr, "constructs: --delay '%s' is not a number from 0 to %d\n", text, MAX_DELAY);
        exit(2);
    }
    return (int)steps;
}

int main(int argc, char **argv)
{
    bool lists = argc == 2 && strcmp(argv[1], "--list") == 0;
    int first = lists ? 2 : 1;
    if (argc > 1 && strcmp(argv[1], "--delay") == 0) {
        delay_steps = read_delay(argc > 2 ? argv[2] : "");
        first = 3;
    }
    for (int i = first; i < argc; i++)
        named(argv[i]);
    if (omp_get_max_threads() > MAX_THREADS) {
        (void)fprintf(stderr, "constructs: %d threads are more than the %d that it can time\n",
                      omp_get_max_threads(), MAX_THREADS);
        return 2;
    }

    for (int i = first; i < argc; i++)
        measure(named(argv[i]));
    for (const struct construct *each = constructs; first == argc && each < CONSTRUCTS_END; each++) {
        if (each->only_by_name)
            continue;
        if (lists)
            puts(each->name);
        else
            measure(each);
    }
    return 0;
}
