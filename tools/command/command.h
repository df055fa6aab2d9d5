/* What the parts of the `openpop` command have in common. The command has one thread. */
#ifndef OPENPOP_COMMAND_COMMAND_H
#define OPENPOP_COMMAND_COMMAND_H

#include <stdbool.h>
#include <stdlib.h>

#include "common/base/message.h"
#include "common/job/launch.h"

/* As with env and timeout: statuses that programs rarely use themselves. */
#define COMMAND_FAILED JOB_LAUNCH_FAILURE
#define COMMAND_CANNOT_RUN 126
#define COMMAND_NOT_FOUND 127

#define COMMAND_FAIL(...) command_fail(false, __VA_ARGS__)
/* For a failure that may be no more than another node's, which then knows better. */
#define COMMAND_LOSE(...) command_fail(true, __VA_ARGS__)
_Noreturn void command_fail(bool second_hand, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* If set, takes the message of a failure to the one process of the job that speaks. */
extern void (*command_messenger)(bool second_hand, const char *text);

/* Subcommands. argv[0] is the subcommand's name; they return the exit status. */
int command_run(int argc, char **argv);
int command_calibrate(int argc, char **argv);
int command_topology(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_report(int argc, char **argv);
int command_join(int argc, char **argv);
int command_rejoin(int argc, char **argv);

/* The rest of `run`, on the origin. `gathered` counts the nodes that a launcher has brought, or is 0. */
struct settings;
_Noreturn void command_run_here(const struct settings *settings, char **argv, unsigned gathered);

/* Release with free(). */
char *command_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

static inline const char *command_plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

/* Keeps connections off the numbers of closed standard streams. The program finds those closed again. */
void command_fill_closed_streams(void);

bool command_asks_help(const char *word);

/* The manual pages and the completion are made from this text: docs/contributing.md gives its form. */
_Noreturn void command_show_help(const char *text);

/* After output that the user asked for: fails if that could not be written. The second ends the process. */
void command_flush_output(void);
_Noreturn void command_finish_output(void);

#endif
