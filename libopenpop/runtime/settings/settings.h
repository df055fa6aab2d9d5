/* The environment. Our own variables are read at once, and OpenMP's when the runtime that the program was
 * linked against would have read them. A value that is not understood gets a warning and the default.
 * Any thread. */
#ifndef OPENPOP_SETTINGS_SETTINGS_H
#define OPENPOP_SETTINGS_SETTINGS_H

#include "runtime/settings/values.h"

/* The settings are complete once OpenMP's variables have been read. Until then those count as unset. A thread
 * with a descriptor always sees complete settings. This is safe before the library's constructor has run. The
 * first call may call malloc. */
const struct settings *settings_get(void);

/* Completes the settings, unless that has been done, and returns them. */
const struct settings *settings_complete(void);
bool settings_completion_has_begun(void);
/* Called during completion, while other threads wait. Only the runtime library defines it. A program without
 * it, such as a tool, has complete settings from the start. */
void settings_on_completion(void);

/* Assignments such as "A=1|B=2", which hide the environment's. After completion, binding cannot change. */
void settings_override(const char *assignments);

/* In the child of a fork. `read_again` undoes the completion. */
void settings_after_fork(bool read_again);

/* For start-up: the absolute form of the file `name`, which is the value of `variable`; NULL if `name` is. In
 * a job this also unsets the variable, because the program's children do not run on the job's nodes. */
char *settings_claim_path(const char *variable, const char *name);

/* Whether the variable `name`, which must be one of ours, would accept `text`. Prints nothing. */
bool settings_accepts(const char *name, const char *text);
/* The forms that it accepts, as a phrase: "auto, spread or origin". NULL for an unknown name. */
const char *settings_accepted_forms(const char *name);
/* The usual warning, for a value that proves unusable only later. */
void settings_warn_refused(const char *name, const char *text);

#endif
