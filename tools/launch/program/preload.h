/* Sets the variables that make the loader put libopenpop into the program. The user's own entries in those
 * lists stay. For the main thread. A failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_PROGRAM_PRELOAD_H
#define OPENPOP_LAUNCH_PROGRAM_PRELOAD_H

#include "tools/launch/program/inspect.h"

/* The folder with the runtime. Release with free(). */
char *program_preload_folder(void);

/* Takes out what an outer `openpop run` has put in. */
void program_preload_reset(void);

/* The runtime alone, for one node. */
void program_preload_runtime(void);
/* Lets a shared AddressSanitizer start behind it. By default that refuses, in case a preload replaces malloc.
 */
void program_preload_before_asan(void);

/* The runtime and the node library. That finds its struct job_launch in `descriptor`, and the supervisor at
 * the socket of that name. */
void program_preload_job(const struct program_inspection *program, int descriptor, const char *supervisor);
/* For a node that has the origin's environment, and a descriptor of its own. */
void program_preload_set_job(int descriptor);

#endif
