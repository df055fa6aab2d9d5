#include "tools/command/options.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/launch/environment.h"

static const struct option {
    const char *letter; /* NULL if it has no short form */
    const char *name;
    const char *value; /* empty for a switch */
    const char *variable;
    const char *summary;
} options[] = {
    {"-n", "--nodes", "N", OPTIONS_NODES_VARIABLE,
     "Start N nodes on this machine, each with its share of the CPUs. The default is 1."},
    {NULL, "--placement", "auto|spread|origin", "OPENPOP_PLACEMENT",
     "Use other nodes where they pay (the default), always, or never."},
    {NULL, "--balance", "", "OPENPOP_BALANCE",
     "Measure the cores, and give faster ones more threads, so that static loops end together."},
    {NULL, "--stats", "FILE", OPTIONS_STATS_VARIABLE,
     "Write what each node and region did to FILE, as JSON."},
    {NULL, "--trace", "FILE", OPTIONS_TRACE_VARIABLE,
     "Record faults, regions and decisions in FILE, for 'openpop report'."},
    {NULL, "--calibration", "FILE", OPTIONS_CALIBRATION_VARIABLE,
     "Use the measurements that 'openpop calibrate --output FILE' stored."},
    {NULL, "--remember", "FILE", OPTIONS_REMEMBER_VARIABLE,
     "Start with the decisions in FILE, and store this run's there."},
    {NULL, "--hosts", "HOST,...", OPTIONS_HOSTS_VARIABLE,
     "Start a node on each host, over ssh. The first is the origin. Ranges such as n[01-04] work."},
    {NULL, "--hostfile", "FILE", OPTIONS_HOST_FILE_VARIABLE,
     "The same, from a host file of MPI, Grid Engine, PBS or LSF."},
    {NULL, "--ssh", "COMMAND", "OPENPOP_SSH", "Reach the hosts with this ssh and these options of its own."},
    {NULL, "--interface", "NAME", "OPENPOP_INTERFACE",
     "Connect the machines through this network interface."},
    {NULL, "--transport", "auto|tcp|rdma", "OPENPOP_TRANSPORT",
     "Connect the nodes by RDMA if all of them can (the default), by TCP, or by RDMA or not at all."},
    {NULL, "--shared-folder", "FOLDER", "OPENPOP_SHARED_FOLDER",
     "Under srun without PMIx, meet in this folder. The default is the home folder."},
    {NULL, "--join-timeout", "SECONDS", "OPENPOP_JOIN_TIMEOUT",
     "Wait this long for the other machines to arrive. The default is 60."},
    {NULL, "--link-timeout", "SECONDS", "OPENPOP_LINK_TIMEOUT",
     "End the job when a machine has been silent this long. The default is 30."},
};

static const struct options_usage run_usage = {
    .opening =
        "Usage: openpop run [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
        "Runs PROGRAM with libopenpop in place of libgomp, and passes on its input, output, signals and\n"
        "exit status. Under srun or mpirun, each task is a node. An option overrides its variable.\n",
    .closing = "Examples:\n"
               "  openpop run ./app input.txt\n"
               "      Run on this machine.\n"
               "  openpop run -n 2 --stats stats.json ./app\n"
               "      Try two nodes on this machine, and see what each did.\n"
               "  openpop run --hosts alpha,beta ./app\n"
               "      Run on two machines, over ssh.\n"
               "  srun -N4 --exclusive openpop run ./app\n"
               "      Run on four machines, under Slurm.\n\n"
               "Exit status:\n"
               "  125  openpop or a node failed.\n"
               "  126  The program cannot be run.\n"
               "  127  The program was not found.\n\n"
               "Any other status is the program's.",
};

/* Of the command that is parsing. */
static const struct options_usage *usage = &run_usage;

/* The first from `option` on that the command takes; or NULL. */
static const struct option *offered_from(const struct option *option)
{
    for (; option < options + BASE_COUNT(options); option++) {
        const char *const *name = usage->names;
        while (name && *name && strcmp(*name, option->name) != 0)
            name++;
        if (!name || *name)
            return option;
    }
    return NULL;
}

#define EACH_OPTION(each)                                                                                    \
    for (const struct option *each = offered_from(options); each; (each) = offered_from((each) + 1))

static _Noreturn void show_help(void)
{
    printf("%s\nOptions:\n", usage->opening);
    EACH_OPTION(option)
    {
        printf("  %s%s%s%s%s  (%s)\n      %s\n", option->letter ? option->letter : "",
               option->letter ? ", " : "", option->name, *option->value ? " " : "", option->value,
               option->variable, option->summary);
    }
    putchar('\n');
    command_show_help(usage->closing);
}

static _Noreturn void refuse_unknown(const char *word)
{
    char known[1024];
    size_t length = 0;
    EACH_OPTION(option)
    {
        length += (size_t)snprintf(known + length, sizeof known - length, "%s%s%s, ",
                                   option->letter ? option->letter : option->name, *option->value ? " " : "",
                                   option->value);
    }
    COMMAND_FAIL("unknown option '%s': use %sor --help", word, known);
}

static void check_value(const struct option *option, const char *spelling, const char *value)
{
    if (!*value || !settings_accepts(option->variable, value))
        COMMAND_FAIL("%s cannot be '%s': use %s", spelling, value, settings_accepted_forms(option->variable));
}

static bool starts_with(const char *text, const char *start)
{
    return start && strncmp(text, start, strlen(start)) == 0;
}

/* Takes -n N, -nN, --nodes N or --nodes=N. Returns how many words that was. */
static int take_option(char **words)
{
    EACH_OPTION(option)
    {
        bool is_short = starts_with(words[0], option->letter);
        const char *spelling = is_short ? option->letter : option->name;
        if (!starts_with(words[0], spelling))
            continue;
        const char *rest = words[0] + strlen(spelling);
        if (!is_short && *rest && *rest != '=')
            continue;
        const char *value = *rest ? rest + !is_short : *option->value ? words[1] : "true";
        if (!value)
            COMMAND_FAIL("%s needs a value: use %s", spelling, settings_accepted_forms(option->variable));
        check_value(option, spelling, value);
        environment_set(option->variable, value);
        return *rest || !*option->value ? 1 : 2;
    }
    refuse_unknown(words[0]);
}

char **options_parse_for(const struct options_usage *command, char **argv)
{
    usage = command;
    while (*argv && **argv == '-') {
        if (strcmp(*argv, "--") == 0) {
            argv++;
            break;
        }
        if (command_asks_help(*argv))
            show_help();
        argv += take_option(argv);
    }
    EACH_OPTION(option)
    {
        const char *value = getenv(option->variable);
        if (value && *value)
            check_value(option, option->variable, value);
    }
    return argv;
}

char **options_parse(char **argv)
{
    argv = options_parse_for(&run_usage, argv);
    if (!*argv)
        COMMAND_FAIL("no program given: use openpop run [OPTION...] [--] PROGRAM [ARGUMENT...]");
    return argv;
}

static bool is_read_quietly(const char *entry)
{
    if (!starts_with(entry, "OPENPOP_"))
        return !starts_with(entry, "OMP_") && !starts_with(entry, "GOMP_");
    char *name = base_copy_string(entry);
    char *value = name;
    strsep(&value, "=");
    bool accepted = value && settings_accepted_forms(name) && settings_accepts(name, value);
    free(name);
    return accepted;
}

const struct settings *options_settings(void)
{
    char **whole = environ;
    size_t count = 0;
    while (whole && whole[count])
        count++;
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
