/* Finds out whether exec will accept a file, without executing it. Any thread at home. */
#ifndef OPENPOP_SYSCALL_EXECUTABLE_H
#define OPENPOP_SYSCALL_EXECUTABLE_H

#include <linux/limits.h>
#include <stdbool.h>

/* Takes execveat's arguments. If the file is sure to start, and has a path that will still lead to it after
 * another exec, stores that in `found` and returns true. */
bool syscall_executable_find(int folder, const char *path, int flags, char found[PATH_MAX]);

#endif
