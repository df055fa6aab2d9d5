/* The options of `openpop run`. Each is another way to set one OPENPOP_* variable, so settings/ parses them
 * all, and the program's runtime sees them. */
#ifndef OPENPOP_COMMAND_OPTIONS_H
#define OPENPOP_COMMAND_OPTIONS_H

#include "runtime/settings/settings.h"

#define OPTIONS_NODES_VARIABLE "OPENPOP_NODES"
#define OPTIONS_HOSTS_VARIABLE "OPENPOP_HOSTS"
#define OPTIONS_HOST_FILE_VARIABLE "OPENPOP_HOSTFILE"
#define OPTIONS_STATS_VARIABLE "OPENPOP_STATS"
#define OPTIONS_TRACE_VARIABLE "OPENPOP_TRACE"
#define OPTIONS_CALIBRATION_VARIABLE "OPENPOP_CALIBRATION"
#define OPTIONS_REMEMBER_VARIABLE "OPENPOP_REMEMBER"

/* Puts the options into the environment and returns the program's argv. Ends the process after --help, and
 * on a bad option or a bad value in an option's variable. */
char **options_parse(char **argv);

struct options_usage {
    const char *opening;      /* of its help */
    const char *closing;      /* after the options */
    const char *const *names; /* of the options that it takes, then NULL; or NULL for all */
};

/* The same for another command that shares options with `run`. Returns the words that are left. */
char **options_parse_for(const struct options_usage *command, char **argv);

/* Call this before anything else reads the settings. It does not warn of bad ones: the program will. */
const struct settings *options_settings(void);

#endif
