/* Reads which cluster is wanted, runs the program on the model of it, and prints what comes out. */
#include "tools/predict/predict.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "common/base/file.h"
#include "runtime/policy/calibration.h"
#include "runtime/settings/scan.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/files.h"
#include "tools/launch/supervisor/signals.h"
#include "tools/predict/output.h"
#include "tools/predict/overheads.h"
#include "tools/predict/prediction.h"
#include "tools/predict/units.h"

#define DEFAULT_LATENCY_NS 10000
#define DEFAULT_BYTES_PER_SECOND 12500000000
#define MOST_LATENCY_NS 1e9
#define LEAST_BYTES_PER_SECOND 125e3
#define MOST_BYTES_PER_SECOND 125e12
#define MOST_BURST_BYTES 1e9
/* The part of a calibrated fault that is the two nodes' CPU time, which the model counts for itself. */
#define FAULT_CPU_NS 30000

static const struct command_usage usage = {
    .id = COMMAND_PREDICT,
    .operands = COMMAND_OPERANDS_LAST,
    .opening =
        "Usage: openpop predict -n N [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
        "Says what PROGRAM would gain on a cluster of N nodes, and what limits that. Runs it once, with the\n"
        "real protocol and all nodes on one core of this machine, so choose a short input. Its input, "
        "output\n"
        "and exit status are passed on. The prediction is modelled, and goes to standard error.\n",
    .closing = "Examples:\n"
               "  openpop predict -n 8 ./app input.txt\n"
               "      Eight nodes of one core, on a fast network.\n"
               "  openpop predict -n 4 --cores 16 --latency 50us --bandwidth 10Gbit --html plot.html ./app\n"
               "      Four nodes of 16 cores on Ethernet, with a plot.\n"
               "  openpop predict -n 16 --calibration pair.txt ./app\n"
               "      Sixteen nodes, on the link that 'openpop calibrate' measured between two.",
};

static void read_calibration(const char *path, struct model_cluster *cluster)
{
    static struct policy_calibration calibration;
    if (!policy_calibration_read(path, NULL, &calibration))
        COMMAND_FAIL("cannot predict without the calibration in '%s'", path);
    if (calibration.bytes_per_second == 0)
        COMMAND_FAIL("'%s' has no link, since it is for one node: calibrate with --hosts or -n 2", path);
    cluster->bytes_per_second = calibration.bytes_per_second;
    double wire_ns = 1e9 * (double)getpagesize() / (double)calibration.bytes_per_second;
    cluster->latency_ns =
        (uint64_t)BASE_MAX((double)calibration.fault_cost_ns - FAULT_CPU_NS - wire_ns, 0) / 2;
}

static void read_link(struct model_cluster *cluster)
{
    const char *latency = command_option("--latency"), *bandwidth = command_option("--bandwidth");
    double ns = (double)cluster->latency_ns, rate = (double)cluster->bytes_per_second;
    if (latency && (!predict_units_time(latency, &ns) || ns > MOST_LATENCY_NS))
        COMMAND_FAIL(
            "--latency cannot be '%s': use a time up to 1s with its unit, such as 800ns, 10us or 0.5ms",
            latency);
    if (bandwidth && (!predict_units_bandwidth(bandwidth, &rate) || rate < LEAST_BYTES_PER_SECOND ||
                      rate > MOST_BYTES_PER_SECOND))
        COMMAND_FAIL("--bandwidth cannot be '%s': use a rate from 1Mbit to 1000Tbit with its unit, such as "
                     "100Gbit, 100Gb/s or 12.5GB/s",
                     bandwidth);
    const char *burst = command_option("--burst");
    double bytes = 0;
    if (burst && (!predict_units_size(burst, &bytes) || bytes > MOST_BURST_BYTES))
        COMMAND_FAIL("--burst cannot be '%s': use a size up to 1GB with its unit, such as 256KiB", burst);
    cluster->burst_bytes = (uint64_t)bytes;
    cluster->latency_ns = (uint64_t)(ns + 0.5);
    cluster->bytes_per_second = (uint64_t)(rate + 0.5);
}

static unsigned read_cores(unsigned nodes)
{
    const char *text = command_option("--cores"), *at = text;
    int64_t cores = 1, most = BASE_MIN(MODEL_MAX_CORES / nodes, JOB_MAX_CPUS);
    if (text && (!settings_scan_integer(&at, 1, most, &cores) || !settings_scan_end(&at)))
        COMMAND_FAIL("--cores cannot be '%s': with %u node%s, use a whole number from 1 to %d", text, nodes,
                     command_plural(nodes), (int)most);
    return (unsigned)cores;
}

static struct model_cluster read_cluster(void)
{
    /* The calibration is of another job than the one that runs here. */
    const char *variable = getenv("OPENPOP_CALIBRATION");
    char *calibration = variable && *variable ? command_format("%s", variable) : NULL;
    unsetenv("OPENPOP_CALIBRATION");
    const char *at = getenv("OPENPOP_NODES");
    int64_t nodes;
    if (!at || !settings_scan_integer(&at, 1, JOB_MAX_NODES, &nodes))
        COMMAND_FAIL("no number of nodes given: use openpop predict -n N [OPTION...] PROGRAM");
    struct model_cluster cluster = {.nodes = (uint32_t)nodes,
                                    .cores = read_cores((unsigned)nodes),
                                    .latency_ns = DEFAULT_LATENCY_NS,
                                    .bytes_per_second = DEFAULT_BYTES_PER_SECOND};
    if (calibration)
        read_calibration(calibration, &cluster);
    free(calibration);
    read_link(&cluster);
    return cluster;
}

static void prepare_outputs(char **argv)
{
    const char *json = command_option("--json"), *page = command_option("--html");
    struct program program = program_find(argv);
    if (json)
        launch_empty_file("the prediction", json, DEFFILEMODE, &program);
    if (page)
        launch_empty_file("the plot", page, DEFFILEMODE, &program);
    if (command_is_same_file(json, page) && !base_file_is_stream(json))
        COMMAND_FAIL("cannot write both the prediction and the plot to '%s'", json);
}

static void write_output(const char *option, base_file_printer *print, const void *prediction)
{
    const char *path = command_option(option);
    if (path && !base_file_write(path, print, prediction))
        COMMAND_FAIL("cannot write the prediction to '%s': %s", path, strerror(errno));
}

int predict_main(char **argv)
{
    char **words = command_parse(&usage, argv);
    if (!*words)
        COMMAND_FAIL("no program given: use openpop predict -n N [OPTION...] [--] PROGRAM [ARGUMENT...]");
    command_fill_closed_streams();
    struct model_cluster cluster = read_cluster();
    prepare_outputs(words);
    /* The other placements decide by the real clock, and what they learnt here would mislead a real run. */
    command_set_variable("OPENPOP_PLACEMENT", "spread");
    command_set_variable("OPENPOP_TRANSPORT", "tcp");
    unsetenv("OPENPOP_REMEMBER");
    unsetenv("OPENPOP_BALANCE");
    predict_overheads_measure(&cluster);

    static struct predict_run run;
    predict_watch_run(&cluster, words, &run);
    /* A reader such as head must not cost the files. */
    (void)signal(SIGPIPE, SIG_IGN);
    if (WIFSIGNALED(run.status)) {
        base_warn("no prediction: the program died of signal %d (%s)", WTERMSIG(run.status),
                  strsignal(WTERMSIG(run.status)));
    } else if (WEXITSTATUS(run.status) >= COMMAND_FAILED && WEXITSTATUS(run.status) <= COMMAND_NOT_FOUND) {
        base_warn("no prediction: the program has not run to its end");
    } else {
        static struct predict_prediction prediction;
        prediction = predict_prediction_of(&cluster, &run);
        prediction.program = *words;
        predict_output_text(stderr, &prediction);
        write_output("--json", predict_output_json, &prediction);
        write_output("--html", predict_output_page, &prediction);
    }
    supervisor_signals_end_with(run.status);
}
