/* Finds the user's program and executes it. For the main thread. */
#ifndef OPENPOP_LAUNCH_PROGRAM_PROGRAM_H
#define OPENPOP_LAUNCH_PROGRAM_PROGRAM_H

#include <stdbool.h>

struct program {
    char *path; /* holds a slash */
    char **argv;
};

/* Looks for argv[0] as a shell does. Ends the process, with a message and a shell's status, if it fails. */
struct program program_find(char **argv);

/* The same for any command, but returns NULL if it fails. Release with free(). */
char *program_path(const char *name);

/* Replaces the process. If that fails, ends it with a shell's status and, unless `quiet`, a message. */
_Noreturn void program_exec(const struct program *program, bool quiet);

#endif
