/* Slurm's ranges: n[01-03,7]-ib stands for n01-ib, n02-ib, n03-ib and n7-ib. Any thread. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_RANGES_H
#define OPENPOP_LAUNCH_LAUNCHERS_RANGES_H

#include <stdbool.h>

/* Calls `take` with each name, the last brackets changing fastest. There may be billions: `take` must end the
 * process when it has had enough. Returns false at a malformed range, or a name that is too long. */
bool launcher_ranges_expand(const char *pattern, void (*take)(const char *name, void *context),
                            void *context);

/* Where the first pattern of a list ends: at a blank or a comma outside brackets. */
char *launcher_ranges_end(char *list);

#endif
