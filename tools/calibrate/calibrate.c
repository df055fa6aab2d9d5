/* `openpop calibrate`: runs the measurements, and prints each as it ends. For several nodes the command runs
 * itself as a job. */
#include "tools/calibrate/calibrate.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/base/file.h"
#include "runtime/policy/calibration.h"
#include "runtime/sync/wakeup.h"
#include "tools/calibrate/measure.h"
#include "tools/calibrate/sweep.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/launchers/tasks.h"
#include "tools/launch/run.h"

#define MS UINT64_C(1000000)

/* What each measurement may take: for all domains or links together, and for one. */
#define ALL_NS (1000 * MS)
#define ONE_NS (250 * MS)

#define WAKEUPS 1000
#define BAR_WIDTH 40

#define POINTS 16 /* from 1 to 32768 operations a byte */
#define TRIALS 3
#define TRIAL_NS (30 * MS)
#define MOST_PAGES 512
/* The sweep ends after two points in a row with this part of the peak, or when a single page takes this long.
 */
#define NEAR_PEAK 0.9
#define LONGEST_PAGE_NS (50 * MS)

/* In operations a second. */
struct peaks {
    double all_nodes;
    double best_node;
    double slowest_cpu;
};

static const struct command_usage usage = {
    .id = COMMAND_CALIBRATE,
    .opening = "Usage: openpop calibrate [OPTION...]\n\n"
               "Measures core speeds, the wake-up latency and, between nodes, the cost of a page fault, the\n"
               "bandwidth and the break-even fault period. Takes a few seconds; run it on idle machines.\n"
               "Under srun or mpirun, each task is a node.\n",
    .closing = "Examples:\n"
               "  openpop calibrate\n"
               "      Measure the cores of this machine.\n"
               "  openpop calibrate -n 2 --output two.txt\n"
               "      Measure two nodes, for 'openpop run -n 2 --calibration two.txt ./app'.\n"
               "  openpop calibrate --hosts alpha,beta --output pair.txt\n"
               "      Measure two machines and the link between them.",
};

static _Noreturn void refuse_output(const char *path, int error)
{
    COMMAND_FAIL("cannot write the calibration to '%s': %s", path, strerror(error));
}

/* Finds a bad name before the measurements. */
static void check_output(const char *path)
{
    struct stat status;
    if (!*path)
        refuse_output(path, ENOENT);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        refuse_output(path, EISDIR);
    char *copy = base_copy_string(path);
    if (eaccess(base_file_is_stream(path) ? path : dirname(copy), W_OK) != 0)
        refuse_output(path, errno);
    free(copy);
}

/* Returns only if there is one node. The other options have become variables, which the job inherits. */
static void run_as_job(const struct settings *settings, const char *output)
{
    char *run[] = {"run", command_own_path(), "calibrate", output ? "--output" : NULL, (char *)output, NULL};
    if (settings->nodes > 1 || settings->hosts || settings->host_file)
        exit(launch_run_main(run));
    unsigned gathered = launcher_tasks_gather(settings, run + 1);
    if (gathered)
        launch_on_origin(settings, run + 1, gathered);
}

static uint64_t time_for_each(unsigned count)
{
    return BASE_MIN(ALL_NS / count, ONE_NS);
}

static struct peaks measure_speeds(struct policy_calibration *calibration)
{
    const struct topo_domains *domains = topo_domains();
    struct peaks peaks = {0};
    double nodes[JOB_MAX_NODES] = {0};
    puts("Core speed\n  domain  node  CPUs  Mflop/s a CPU  against domain 0");
    for (unsigned d = 0; d < domains->count; d++) {
        const struct topo_domain *domain = &domains->items[d];
        double speed = calibrate_measure_speed(d, time_for_each(domains->count));
        calibration->speeds[d] = speed;
        nodes[domain->node] += speed * domain->cpu_count;
        peaks.all_nodes += speed * domain->cpu_count;
        peaks.best_node = BASE_MAX(peaks.best_node, nodes[domain->node]);
        peaks.slowest_cpu = d == 0 ? speed : BASE_MIN(peaks.slowest_cpu, speed);
        printf("  %6u  %4u  %4u  %13.0f  %16.2f\n", d, domain->node, domain->cpu_count, speed / 1e6,
               speed / calibration->speeds[0]);
    }
    calibration->domain_count = domains->count;
    return peaks;
}

static void print_histogram(const uint64_t *sorted, unsigned count)
{
    uint64_t limit = 1;
    while (limit <= sorted[0])
        limit *= 2;
    for (unsigned next = 0; next < count; limit *= 2) {
        unsigned first = next;
        while (next < count && sorted[next] < limit)
            next++;
        printf("  %9" PRIu64 " to %9" PRIu64 " ns  %5u ", limit / 2, limit - 1, next - first);
        for (unsigned mark = 0; mark * count < (next - first) * BAR_WIDTH; mark++)
            putchar('#');
        putchar('\n');
    }
}

static void measure_wakeups(struct policy_calibration *calibration)
{
    uint64_t ns[WAKEUPS];
    puts("\nWake-up latency");
    unsigned count = calibrate_measure_wakeups(ns, WAKEUPS, ALL_NS / 2);
    print_histogram(ns, count);
    uint64_t usual_ns = ns[count * 9 / 10];
    calibration->spin_ns = sync_wakeup_awake_ns_for(usual_ns);
    printf("  The median of %u is %" PRIu64 " ns, and nine in ten are within %" PRIu64 " ns.\n", count,
           ns[count / 2], usual_ns);
    if (!job_current)
        printf("  A waiting thread spins for %" PRIu64 " ns before it sleeps.\n", calibration->spin_ns);
}

/* The calibration keeps the figures of the slowest link. */
static void measure_links(struct policy_calibration *calibration)
{
    const struct topo_domains *domains = topo_domains();
    puts("\nPages from node 0\n  to node  fault cost, us  bandwidth, MB/s");
    calibration->bytes_per_second = UINT64_MAX;
    for (unsigned d = 1; d < domains->count; d++) {
        unsigned node = domains->items[d].node;
        if (node == domains->items[d - 1].node)
            continue;
        struct calibrate_measure_link link = calibrate_measure_link(d, ALL_NS / (domains->node_count - 1));
        calibration->fault_cost_ns = BASE_MAX(calibration->fault_cost_ns, link.fault_cost_ns);
        calibration->bytes_per_second = BASE_MIN(calibration->bytes_per_second, link.bytes_per_second);
        printf("  %7u  %14.1f  %15.0f\n", node, (double)link.fault_cost_ns / 1e3,
               (double)link.bytes_per_second / 1e6);
    }
}

static int by_throughput(const void *left, const void *right)
{
    double a = ((const struct calibrate_measure_point *)left)->operations_per_second;
    double b = ((const struct calibrate_measure_point *)right)->operations_per_second;
    return (a > b) - (a < b);
}

static struct calibrate_measure_point median_point(unsigned operations_per_byte, double page_ns)
{
    struct calibrate_measure_point trials[TRIALS];
    unsigned pages = (unsigned)BASE_MIN(TRIAL_NS / page_ns, MOST_PAGES - 1) + 1;
    for (unsigned i = 0; i < TRIALS; i++)
        trials[i] = calibrate_measure_point(operations_per_byte, pages);
    qsort(trials, TRIALS, sizeof *trials, by_throughput);
    return trials[TRIALS / 2];
}

static void measure_sweep(struct policy_calibration *calibration, struct peaks peaks)
{
    struct calibrate_sweep_point points[POINTS];
    unsigned count = 0;
    puts("  operations a byte  faults  fault period, us   Mflop/s  against the best node");
    for (unsigned near_peak = 0; count < POINTS && near_peak < 2; count++) {
        unsigned operations = 1U << count;
        double work_ns =
            (double)operations * (double)job_current->page_size * BASE_NS_PER_SECOND / peaks.slowest_cpu;
        if (work_ns > LONGEST_PAGE_NS)
            break;
        struct calibrate_measure_point point =
            median_point(operations, work_ns + (double)calibration->fault_cost_ns);
        points[count] = (struct calibrate_sweep_point){point.fault_period_ns,
                                                       point.operations_per_second / peaks.best_node};
        near_peak = point.operations_per_second >= NEAR_PEAK * peaks.all_nodes ? near_peak + 1 : 0;
        printf("  %17u  %6" PRIu64 "  %16.1f  %8.0f  %21.2f\n", operations, point.faults,
               point.fault_period_ns / 1e3, point.operations_per_second / 1e6, points[count].speedup);
    }
    calibration->break_even_ns = calibrate_sweep_break_even_ns(points, count);
}

static void measure_break_even(struct policy_calibration *calibration, struct peaks peaks)
{
    puts("\nAll nodes, on pages that other nodes hold");
    if (job_current->crowded) {
        puts("  There is no break-even: the nodes share CPUs, so together they cannot gain.");
        return;
    }
    measure_sweep(calibration, peaks);
    if (calibration->break_even_ns)
        printf("  The break-even is a fault period of %.1f us.\n", (double)calibration->break_even_ns / 1e3);
    else
        puts("  There is no break-even: together the nodes never clearly beat the best one.");
}

static void measure(struct policy_calibration *calibration)
{
    /* Each line shows progress, so it is written at once even to a pipe. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    struct peaks peaks = measure_speeds(calibration);
    measure_wakeups(calibration);
    if (job_current) {
        measure_links(calibration);
        measure_break_even(calibration, peaks);
    } else {
        puts("\nOne node has no fault cost, bandwidth or break-even. Use -n N or --hosts to measure those.");
    }
}

int calibrate_main(char **argv)
{
    command_parse(&usage, argv);
    const char *output = command_option("--output");
    /* These are for the user's programs. */
    unsetenv("OPENPOP_STATS");
    unsetenv("OPENPOP_TRACE");
    unsetenv("OPENPOP_CALIBRATION");
    unsetenv("OPENPOP_REMEMBER");
    /* With another placement, a job that cannot start would run this command on one node, which would try
     * again. */
    command_set_variable("OPENPOP_PLACEMENT", "spread");
    job_find();
    const struct settings *settings = command_settings();
    if (!job_current)
        run_as_job(settings, output);
    if (output)
        check_output(output);

    static struct policy_calibration calibration;
    topo_startup();
    measure(&calibration);
    if (output && !policy_calibration_write(output, topo_domains(), &calibration))
        refuse_output(output, errno);
    command_finish_output();
}
