/* The cost of OpenMP's constructs, in the manner of EPCC. `constructs [--delay STEPS] [NAME...]` prints
 * `NAME NANOSECONDS SPLIT%` for each: the medians of several batches. The split is the busiest thread's share
 * of the work, which shows whether the runtime used the whole team. Every batch checks its result. The
 * program uses only OpenMP, so one binary times any runtime.
 *
 * Tasks and locks have a small body, because a runtime does best to leave empty ones to one thread. The other
 * bodies are nearly empty. --delay sets the length of all. The body's time is not subtracted, because a ratio
 * of two small differences is mostly noise. */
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
/* With much less, handing a task to another core costs more than running it. */
#define SMALL_BODY 500
#define ONE_SIDED_PERCENT 90

int delay_steps;
_Thread_local long work_done;
static int chosen_steps = -1;

static const struct construct {
    const char *name;
    bool (*run)(long count);
    long least_count;
    int steps;
    bool only_by_name;
} constructs[] = {
    {"parallel", run_parallel, 64, 0, false},
    {"barrier", run_barrier, 64, 0, false},
    {"single", run_single, 64, 0, false},
    {"reduction", run_reduction, 64, 0, false},
    {"dynamic-long", run_dynamic_long, 65536, 0, false}, /* a chunk */
    {"dynamic-short", run_dynamic_short, 64, 0, false},  /* a whole loop */
    {"tasks-recursive", run_tasks_recursive, FIBONACCI_TASKS, SMALL_BODY, false},
    {"tasks-producer", run_tasks_producer, ARRAY_TASKS, SMALL_BODY, false},
    {"tasks-depend", run_tasks_depend, ARRAY_TASKS, SMALL_BODY, false},
    {"critical", run_critical, 4096, SMALL_BODY, false},
    {"lock", run_lock, 4096, SMALL_BODY, false},
    {"ordered", run_ordered, 64, 0, false},
    {"floor-barrier", run_floor_barrier, 64, 0, false},
    {"floor-handoff", run_floor_handoff, 64, 0, false},
    {"ordered-static", run_ordered_static, 64, 0, true},
    {"tasks-batches", run_tasks_batches, ARRAY_TASKS, SMALL_BODY, true},
    {"tasks-chains", run_tasks_chains, ARRAY_TASKS, SMALL_BODY, true},
    {"tasks-loop", run_tasks_loop, ARRAY_TASKS, SMALL_BODY, true},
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

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* The busiest thread's percentage of the work since the last call. */
static double take_split(void)
{
    long most = 0;
    long all = 0;
#pragma omp parallel reduction(max : most) reduction(+ : all)
    {
        most = all = work_done;
        work_done = 0;
    }
    return 100.0 * (double)most / (double)all;
}

static void measure(const struct construct *construct)
{
    delay_steps = chosen_steps < 0 ? construct->steps : chosen_steps;
    /* Two slow batches in a row end the search, so that one interruption does not. */
    long count = construct->least_count;
    for (int slow = 0; slow < 2;) {
        slow = time_batch(construct, count) < BATCH_SECONDS ? 0 : slow + 1;
        count *= slow ? 1 : 2;
    }

    double seconds[MAX_BATCHES];
    double splits[MAX_BATCHES];
    size_t batches = 0;
    take_split();
    for (double spent = 0; batches < MIN_BATCHES || (batches < MAX_BATCHES && spent < CONSTRUCT_SECONDS);) {
        spent += seconds[batches] = time_batch(construct, count);
        splits[batches++] = take_split();
    }
    double split = median(splits, batches);
    printf("%s %.2f %.0f%%%s\n", construct->name, median(seconds, batches) * 1e9 / (double)count, split,
           split > ONE_SIDED_PERCENT && omp_get_max_threads() > 1 ? " one-sided" : "");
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
        chosen_steps = read_delay(argc > 2 ? argv[2] : "");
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
