/* The files that the options of `openpop run` name. For the main thread. */
#ifndef OPENPOP_LAUNCH_FILES_H
#define OPENPOP_LAUNCH_FILES_H

#include "runtime/settings/settings.h"
#include "tools/launch/program/program.h"

/* Empties those for output, and makes all their names absolute. Ends the process with a message if one cannot
 * be written, or is the program. */
void launch_prepare_files(const struct settings *settings, const struct program *program);

#endif
