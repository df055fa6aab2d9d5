/* The `openpop` command: picks a subcommand. */
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "command.h"

static const struct subcommand {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} subcommands[] = {
    {"run", "run an OpenMP program on libopenpop, on one node or several", command_run},
    {"calibrate", "measure the cores, and the link between nodes", command_calibrate},
    {"join", "become a node of a job; 'openpop run --hosts' runs this over ssh", command_join},
};

static _Noreturn void show_help(void)
{
    puts("Usage: openpop COMMAND [ARGUMENT...]\n"
         "       openpop --help | --version\n\n"
         "Commands:");
    for (size_t i = 0; i < BASE_COUNT(subcommands); i++)
        printf("  %-10s %s\n", subcommands[i].name, subcommands[i].summary);
    puts("\n'openpop COMMAND --help' describes one.");
    command_finish_output();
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
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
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
