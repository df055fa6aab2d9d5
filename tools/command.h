/* What the parts of the `openpop` command have in common. The command has one thread, but for the one with
 * which origin.c watches the links. */
#ifndef OPENPOP_TOOLS_COMMAND_H
#define OPENPOP_TOOLS_COMMAND_H

#include <stdlib.h>

#include "base/message.h"
#include "net/job.h"

/* As with env and timeout: statuses that programs rarely use themselves. */
#define COMMAND_FAILED NET_JOB_FAILURE
#define COMMAND_CANNOT_RUN 126
#define COMMAND_NOT_FOUND 127

#define COMMAND_FAIL(...) (base_warn(__VA_ARGS__), exit(COMMAND_FAILED))

/* Subcommands. argv[0] is the subcommand's name; they return the exit status. */
int command_run(int argc, char **argv);
int command_calibrate(int argc, char **argv);
int command_join(int argc, char **argv);

/* The rest of `run`, on the origin. `gathered` counts the nodes that a launcher has brought, or is 0. */
struct settings;
_Noreturn void command_run_here(const struct settings *settings, char **argv, unsigned gathered);

/* Release with free(). */
char *command_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Keeps connections off the numbers of closed standard streams. The program finds those closed again. */
void command_fill_closed_streams(void);

/* Ends the process after output that the user asked for, with a failure if that could not be written. */
_Noreturn void command_finish_output(void);

#endif
