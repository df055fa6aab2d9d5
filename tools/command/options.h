/* Parses the command line of every subcommand, and prints its --help, from one table of options. Most options
 * only set an OPENPOP_* variable, so that the program's runtime sees them too. For the main thread. */
#ifndef OPENPOP_COMMAND_OPTIONS_H
#define OPENPOP_COMMAND_OPTIONS_H

#include "runtime/settings/settings.h"

/* The commands that have options besides --help. */
enum command_id {
    COMMAND_MAIN = 1 << 0,
    COMMAND_RUN = 1 << 1,
    COMMAND_TOPOLOGY = 1 << 2,
    COMMAND_CALIBRATE = 1 << 3,
    COMMAND_REPORT = 1 << 4,
    COMMAND_PREDICT = 1 << 5,
};

enum command_operands {
    COMMAND_NO_OPERANDS,
    COMMAND_OPERANDS_LAST, /* the first ends the options, as a program's name must */
    COMMAND_OPERANDS_ANYWHERE,
};

/* The manual pages and the completion are made from the help. testsuite/tools/command/help.sh checks its
 * form. */
struct command_usage {
    enum command_id id; /* or 0 */
    enum command_operands operands;
    const char *opening; /* the help before the options */
    const char *closing; /* and after them */
};

/* argv[0] is the command's name. Returns the operands, which are the end of argv. Ends the process
 * after --help, on a bad option, and on a bad value in the variable of one of the command's options. */
char **command_parse(const struct command_usage *usage, char **argv);

/* The value that was given to an option without a variable, such as "--output"; or NULL. */
const char *command_option(const char *name);

/* Call this before anything else reads the settings. It does not warn of bad ones: the program will. */
const struct settings *command_settings(void);

#endif
