/* The files that the options of `openpop run` name. For the main thread. */
#ifndef OPENPOP_LAUNCH_FILES_H
#define OPENPOP_LAUNCH_FILES_H

#include <sys/types.h>

#include "runtime/settings/settings.h"
#include "tools/launch/program/program.h"

/* Empties those for output, and makes all their names absolute. Ends the process with a message if one cannot
 * be written, or is the program. */
void launch_prepare_files(const struct settings *settings, const struct program *program);

/* Call it before the run, so that a bad name is found early and a failed run leaves no old figures. */
void launch_empty_file(const char *contents, const char *path, mode_t rights, const struct program *program);

#endif
