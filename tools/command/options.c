#include "tools/command/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"

/* What getopt_long returns for the long form of the first row. */
#define FIRST_ROW 256

static const struct row {
    const char *letter; /* NULL if it has no short form */
    const char *name;
    const char *value;    /* empty for a switch */
    const char *variable; /* NULL if command_option gives the value */
    unsigned commands;
    const char *summary;
} rows[] = {
    {"-n", "--nodes", "N", "OPENPOP_NODES", COMMAND_RUN | COMMAND_TOPOLOGY | COMMAND_CALIBRATE,
     "Start N nodes on this machine, each with its share of the CPUs. The default is 1."},
    {NULL, "--placement", "auto|spread|origin", "OPENPOP_PLACEMENT", COMMAND_RUN | COMMAND_TOPOLOGY,
     "Use other nodes where they pay (the default), always, or never."},
    {NULL, "--balance", "", "OPENPOP_BALANCE", COMMAND_RUN | COMMAND_TOPOLOGY,
     "Measure the cores, and give faster ones more threads, so that static loops end together."},
    {NULL, "--stats", "FILE", "OPENPOP_STATS", COMMAND_RUN,
     "Write what each node and region did to FILE, as JSON."},
    {NULL, "--trace", "FILE", "OPENPOP_TRACE", COMMAND_RUN,
     "Record faults, regions and decisions in FILE, for 'openpop report'."},
    {NULL, "--calibration", "FILE", "OPENPOP_CALIBRATION", COMMAND_RUN | COMMAND_TOPOLOGY,
     "Use the measurements that 'openpop calibrate --output FILE' stored."},
    {NULL, "--remember", "FILE", "OPENPOP_REMEMBER", COMMAND_RUN,
     "Start with the decisions in FILE, and store this run's there."},
    {NULL, "--hosts", "HOST,...", "OPENPOP_HOSTS", COMMAND_RUN | COMMAND_CALIBRATE,
     "Start a node on each host, over ssh. The first is the origin. Ranges such as n[01-04] work."},
    {NULL, "--hostfile", "FILE", "OPENPOP_HOSTFILE", COMMAND_RUN | COMMAND_CALIBRATE,
     "The same, from a host file of MPI, Grid Engine, PBS or LSF."},
    {NULL, "--ssh", "COMMAND", "OPENPOP_SSH", COMMAND_RUN | COMMAND_CALIBRATE,
     "Reach the hosts with this ssh and these options of its own."},
    {NULL, "--interface", "NAME", "OPENPOP_INTERFACE", COMMAND_RUN | COMMAND_CALIBRATE,
     "Connect the machines through this network interface."},
    {NULL, "--transport", "auto|tcp|rdma", "OPENPOP_TRANSPORT", COMMAND_RUN,
     "Connect the nodes by RDMA if all of them can (the default), by TCP, or by RDMA or not at all."},
    {NULL, "--shared-folder", "FOLDER", "OPENPOP_SHARED_FOLDER", COMMAND_RUN,
     "Under srun without PMIx, put the rendezvous file here. The default is the home folder."},
    {NULL, "--join-timeout", "SECONDS", "OPENPOP_JOIN_TIMEOUT", COMMAND_RUN,
     "Wait this long for the other machines to arrive. The default is 60."},
    {NULL, "--link-timeout", "SECONDS", "OPENPOP_LINK_TIMEOUT", COMMAND_RUN,
     "End the job when a machine has been silent this long. The default is 30."},
    {"-o", "--output", "FILE", NULL, COMMAND_CALIBRATE,
     "Also store the results in FILE, for 'openpop run --calibration FILE'."},
    {NULL, "--json", "", NULL, COMMAND_REPORT, "Print JSON in place of text."},
    {NULL, "--html", "FILE", NULL, COMMAND_REPORT,
     "Also write one self-contained page, with charts and sortable tables."},
    {NULL, "--timeline", "FILE", NULL, COMMAND_REPORT, "Also write a timeline that Perfetto opens."},
    {NULL, "--top", "N", NULL, COMMAND_REPORT,
     "List at most N findings and rows. The default is 10, but 100 rows in JSON and HTML."},
    {"-n", "--nodes", "N", "OPENPOP_NODES", COMMAND_PREDICT, "Predict for N nodes."},
    {NULL, "--cores", "N", NULL, COMMAND_PREDICT,
     "Give each node N cores like this machine's. The default is 1. The speed-up is over one node."},
    {NULL, "--latency", "TIME", NULL, COMMAND_PREDICT,
     "The link's latency one way, which is half of a round trip. The default is 10us."},
    {NULL, "--bandwidth", "RATE", NULL, COMMAND_PREDICT,
     "What a node's link carries each way. The default is 100Gbit, which is 12.5GB/s."},
    {NULL, "--calibration", "FILE", "OPENPOP_CALIBRATION", COMMAND_PREDICT,
     "Take the defaults of those two from what 'openpop calibrate --output FILE' stored."},
    {NULL, "--burst", "SIZE", NULL, COMMAND_PREDICT,
     "For a link that is throttled, as by tc: what it passes at once when idle, such as 256KiB."},
    {NULL, "--json", "FILE", NULL, COMMAND_PREDICT, "Also write the prediction to FILE, as JSON."},
    {NULL, "--html", "FILE", NULL, COMMAND_PREDICT, "Also write one self-contained page, with the plot."},
    {NULL, "--version", "", NULL, COMMAND_MAIN, "Print the version."},
    {"-h", "--help", "", NULL, ~0U, "Print this help."},
};

static const char *given[BASE_COUNT(rows)];

static bool takes(const struct command_usage *usage, const struct row *row)
{
    return (row->commands & usage->id) || row->commands == ~0U;
}

static _Noreturn void show_help(const struct command_usage *usage)
{
    printf("%s\nOptions:\n", usage->opening);
    for (const struct row *row = rows; row < rows + BASE_COUNT(rows); row++) {
        if (!takes(usage, row))
            continue;
        printf("  %s%s%s%s%s", row->letter ? row->letter : "", row->letter ? ", " : "", row->name,
               *row->value ? " " : "", row->value);
        if (row->variable)
            printf("  (%s)", row->variable);
        printf("\n      %s\n", row->summary);
    }
    printf("\n%s\n", usage->closing);
    command_finish_output();
}

static _Noreturn void refuse_unknown(const struct command_usage *usage, const char *word)
{
    char known[1024] = "";
    for (const struct row *row = rows; row < rows + BASE_COUNT(rows) - 1; row++) {
        size_t length = strlen(known);
        if (takes(usage, row))
            (void)snprintf(known + length, sizeof known - length, "%s%s%s, ",
                           row->letter ? row->letter : row->name, *row->value ? " " : "", row->value);
    }
    COMMAND_FAIL("unknown option '%s': use %s%s--help", word, known, *known ? "or " : "");
}

static void check_value(const struct row *row, const char *spelling, const char *value)
{
    if (!*value || !settings_accepts(row->variable, value))
        COMMAND_FAIL("%s cannot be '%s': use %s", spelling, value, settings_accepted_forms(row->variable));
}

/* Writes the command's options in the two forms that getopt_long takes. */
static void describe(const struct command_usage *usage, char *letters, struct option *options)
{
    letters = stpcpy(letters, usage->operands == COMMAND_OPERANDS_ANYWHERE ? ":" : "+:");
    for (const struct row *row = rows; row < rows + BASE_COUNT(rows); row++) {
        if (!takes(usage, row))
            continue;
        /* A switch with a variable can override it with "=false". */
        int argument = *row->value ? required_argument : row->variable ? optional_argument : no_argument;
        *options++ = (struct option){row->name + 2, argument, NULL, FIRST_ROW + (int)(row - rows)};
        if (row->letter)
            letters = stpcpy(stpcpy(letters, row->letter + 1), *row->value ? ":" : "");
    }
}

static const struct row *row_of(int code)
{
    if (code >= FIRST_ROW)
        return &rows[code - FIRST_ROW];
    const struct row *row = rows;
    while (!row->letter || row->letter[1] != code)
        row++;
    return row;
}

static void take_option(const struct command_usage *usage, int code, const char *word)
{
    if (code == '?')
        refuse_unknown(usage, optopt && optopt < FIRST_ROW ? command_format("-%c", optopt) : word);
    const struct row *row = row_of(code == ':' ? optopt : code);
    if (code == ':')
        COMMAND_FAIL("%s needs a value: use %s", word,
                     row->variable ? settings_accepted_forms(row->variable) : row->value);
    if (strcmp(row->name, "--help") == 0)
        show_help(usage);
    const char *value = given[row - rows] = optarg ? optarg : "true";
    if (row->variable) {
        check_value(row, code >= FIRST_ROW ? row->name : row->letter, value);
        command_set_variable(row->variable, value);
    }
}

char **command_parse(const struct command_usage *usage, char **argv)
{
    char letters[2 * BASE_COUNT(rows) + 3];
    struct option options[BASE_COUNT(rows) + 1] = {0};
    describe(usage, letters, options);
    int argc = (int)command_list_length(argv);
    optind = 0; /* makes getopt_long start over */
    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;)
        take_option(usage, code, argv[optind - 1]);
    char **operands = argv + BASE_MIN(optind, argc);
    if (*operands && usage->operands == COMMAND_NO_OPERANDS)
        COMMAND_FAIL("unexpected argument '%s': openpop %s takes only options", *operands, argv[0]);

    for (const struct row *row = rows; row < rows + BASE_COUNT(rows); row++) {
        const char *value = row->variable && takes(usage, row) ? getenv(row->variable) : NULL;
        if (value && *value)
            check_value(row, row->variable, value);
    }
    return operands;
}

const char *command_option(const char *name)
{
    for (size_t row = 0; row < BASE_COUNT(rows); row++)
        if (given[row] && strcmp(rows[row].name, name) == 0)
            return given[row];
    return NULL;
}

static bool is_read_quietly(const char *entry)
{
    if (!command_starts_with(entry, "OPENPOP_"))
        return !command_starts_with(entry, "OMP_") && !command_starts_with(entry, "GOMP_");
    char *name = base_copy_string(entry);
    char *value = name;
    strsep(&value, "=");
    bool accepted = value && settings_accepted_forms(name) && settings_accepts(name, value);
    free(name);
    return accepted;
}

const struct settings *command_settings(void)
{
    char **whole = environ;
    size_t count = command_list_length(whole);
    char **quiet = base_alloc(count + 1, sizeof *quiet);
    for (size_t from = 0, to = 0; from < count; from++) {
        if (is_read_quietly(whole[from]))
            quiet[to++] = whole[from];
    }
    environ = quiet;
    const struct settings *settings = settings_get();
    environ = whole;
    free(quiet);
    return settings;
}
