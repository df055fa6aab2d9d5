/* Checks that a node would load the same program and libraries as the origin. For the main thread. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_FILES_H
#define OPENPOP_LAUNCH_BOOTSTRAP_FILES_H

#include "tools/launch/program/inspect.h"

/* A path and a digest of its contents for each file that would be loaded in the present environment, then
 * NULL. The list lasts as long as the process. */
char **bootstrap_files_list(const struct program_inspection *program);

/* Returns NULL, or a phrase that names the first file of this node that is not as on the origin. */
const char *bootstrap_files_difference(char **own, char **origin);

#endif
