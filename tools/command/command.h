/* What all subcommands of `openpop` share: failing with a message, and a few helpers that fail that way.
 * Only the main thread may set the failure handler or change the environment. */
#ifndef OPENPOP_COMMAND_COMMAND_H
#define OPENPOP_COMMAND_COMMAND_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/message.h"
#include "common/job/launch.h"

/* The same exit statuses as env and timeout have, which programs rarely use themselves. */
#define COMMAND_FAILED JOB_LAUNCH_FAILURE
#define COMMAND_CANNOT_RUN 126
#define COMMAND_NOT_FOUND 127

/* Ends the process with a message. A secondary failure may be only the result of another node's, whose
 * message is then shown instead. */
_Noreturn void command_fail(bool secondary, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define COMMAND_FAIL(...) command_fail(false, __VA_ARGS__)
#define COMMAND_FAIL_SECONDARY(...) command_fail(true, __VA_ARGS__)

/* If set, gets the message instead of standard error. The nodes of a job pass it on to the origin. */
extern void (*command_failure_handler)(bool secondary, const char *text);

/* Release with free(). */
char *command_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *command_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

static inline const char *command_plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

static inline bool command_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Of a list that ends with NULL. */
size_t command_list_length(char *const *list);

void command_set_variable(const char *name, const char *value);

#define COMMAND_HOST_SIZE 256
const char *command_host_name(void);

/* The real path of the running command. */
char *command_own_path(void);

/* False if either path is NULL or leads nowhere. */
bool command_is_same_file(const char *one, const char *other);

/* Opens /dev/null on closed standard streams, so that no connection gets their numbers. After an exec they
 * are closed again. */
void command_fill_closed_streams(void);

/* Both fail if the output could not be written. The second then exits with status 0. */
void command_flush_output(void);
_Noreturn void command_finish_output(void);

#endif
