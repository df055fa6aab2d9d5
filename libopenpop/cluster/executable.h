/* Whether exec will accept a file, found out without leaving the program. Any thread at home. */
#ifndef OPENPOP_CLUSTER_EXECUTABLE_H
#define OPENPOP_CLUSTER_EXECUTABLE_H

#include <linux/limits.h>
#include <stdbool.h>

/* Takes execveat's arguments. If the file is sure to start, and has a path that will still lead to it after
 * another exec, stores that in `found` and returns true. */
bool cluster_executable_find(int folder, const char *path, int flags, char found[PATH_MAX]);

#endif
