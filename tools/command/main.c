/* The `openpop` command: picks a subcommand. */
#include <stdio.h>
#include <string.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"

static const struct subcommand {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} subcommands[] = {
    {"run", "run an OpenMP program on libopenpop, on one node or several", command_run},
    {"topology", "draw the domains, their cores, and where threads would go", command_topology},
    {"doctor", "check the machine, and whether a program can span nodes", command_doctor},
    {"calibrate", "measure the cores, and the link between nodes", command_calibrate},
    {"report", "say from a trace why a program does or does not speed up", command_report},
    {"join", "become a node of a job, for 'openpop run --hosts'", command_join},
    {"rejoin", "form a job anew, when its program starts another", command_rejoin},
};

static _Noreturn void show_help(void)
{
    puts("Usage: openpop COMMAND [ARGUMENT...]\n"
         "       openpop --help | --version\n\n"
         "libopenpop is an OpenMP runtime that replaces libgomp without a rebuild, and runs one unmodified\n"
         "program across several machines. 'openpop COMMAND --help' describes a command.\n\n"
         "Commands:");
    for (size_t i = 0; i < BASE_COUNT(subcommands); i++)
        printf("  %-10s  %s\n", subcommands[i].name, subcommands[i].summary);
    command_show_help("\nExamples:\n"
                      "  openpop doctor ./app\n"
                      "      See whether this machine and the program are fit for several nodes.\n"
                      "  openpop run ./app\n"
                      "      Run the program on this machine.\n"
                      "  openpop run --hosts alpha,beta ./app\n"
                      "      Run it on two machines.");
}

static const char *accepted_words(void)
{
    static char words[256];
    char *end = words;
    for (size_t i = 0; i < BASE_COUNT(subcommands); i++)
        end = stpcpy(stpcpy(end, subcommands[i].name), ", ");
    stpcpy(end, "--help or --version");
    return words;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        COMMAND_FAIL("no command given: use %s", accepted_words());
    if (command_asks_help(argv[1]))
        show_help();
    if (strcmp(argv[1], "--version") == 0) {
        puts("openpop " PACKAGE_VERSION);
        command_finish_output();
    }
    for (size_t i = 0; i < BASE_COUNT(subcommands); i++) {
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return subcommands[i].run(argc - 1, argv + 1);
    }
    COMMAND_FAIL("unknown command '%s': use %s", argv[1], accepted_words());
}
