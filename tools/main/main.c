/* The `openpop` command: picks a subcommand. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/calibrate/calibrate.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/doctor/doctor.h"
#include "tools/launch/join.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/rejoin.h"
#include "tools/launch/run.h"
#include "tools/predict/predict.h"
#include "tools/report/request.h"
#include "tools/topology/topology.h"

/* The report is a program of its own, so that no other command loads libdw or needs it. */
static int execute_report(char **argv)
{
    report_request_parse(argv);
#ifdef OPENPOP_LIBDW
    char *path = command_format("%s/openpop-report", program_preload_folder());
    execv(path, argv);
    COMMAND_FAIL("cannot run %s: %s", path, strerror(errno));
#else
    COMMAND_FAIL(
        "openpop was built without libdw, which the report needs: install libdw-dev and build it again");
#endif
}

static const struct subcommand {
    const char *name;
    const char *summary;
    int (*run)(char **argv); /* argv[0] is the name; returns the exit status */
} subcommands[] = {
    {"run", "run an OpenMP program on libopenpop, on one node or several", launch_run_main},
    {"topology", "draw the domains, their cores, and where threads would go", topology_main},
    {"doctor", "check the machine, and whether a program can span nodes", doctor_main},
    {"calibrate", "measure the cores, and the link between nodes", calibrate_main},
    {"predict", "say what a program would gain on a cluster, from a run on this machine", predict_main},
    {"report", "say from a trace why a program does or does not speed up", execute_report},
    {"join", "become a node of a job, for 'openpop run --hosts'", launch_join_main},
    {"rejoin", "form a job anew, when its program starts another", launch_rejoin_main},
};

int main(int argc, char **argv)
{
    (void)argc;
    char opening[1024] =
        "Usage: openpop COMMAND [ARGUMENT...]\n"
        "       openpop --help | --version\n\n"
        "libopenpop is an OpenMP runtime that replaces libgomp without a rebuild, and runs one unmodified\n"
        "program across several machines. 'openpop COMMAND --help' describes a command.\n\n"
        "Commands:\n";
    char names[256] = "";
    for (size_t i = 0; i < BASE_COUNT(subcommands); i++) {
        size_t used = strlen(opening);
        (void)snprintf(opening + used, sizeof opening - used, "  %-10s  %s\n", subcommands[i].name,
                       subcommands[i].summary);
        stpcpy(stpcpy(names + strlen(names), subcommands[i].name), ", ");
    }
    struct command_usage usage = {
        .id = COMMAND_MAIN,
        .operands = COMMAND_OPERANDS_LAST,
        .opening = opening,
        .closing = "Examples:\n"
                   "  openpop doctor ./app\n"
                   "      See whether this machine and the program are fit for several nodes.\n"
                   "  openpop run ./app\n"
                   "      Run the program on this machine.\n"
                   "  openpop run --hosts alpha,beta ./app\n"
                   "      Run it on two machines.",
    };
    char **words = command_parse(&usage, argv);
    if (command_option("--version")) {
        puts("openpop " PACKAGE_VERSION);
        command_finish_output();
    }
    if (!*words)
        COMMAND_FAIL("no command given: use %s--help or --version", names);
    for (size_t i = 0; i < BASE_COUNT(subcommands); i++) {
        if (strcmp(*words, subcommands[i].name) == 0)
            return subcommands[i].run(words);
    }
    COMMAND_FAIL("unknown command '%s': use %s--help or --version", *words, names);
}
