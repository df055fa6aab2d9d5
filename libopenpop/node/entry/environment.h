/* The environment that `openpop run` made for the job. For the first thread, before the program runs. */
#ifndef OPENPOP_ENTRY_ENVIRONMENT_H
#define OPENPOP_ENTRY_ENVIRONMENT_H

/* What follows `start` in `text`, or NULL. */
char *entry_environment_after(char *text, const char *start);

/* The name of the supervisor's socket, if the job's program may be a wrapper; or NULL. */
char *entry_environment_supervisor(char **environment);

/* Takes out what only this process needs, so that the program and its children see what they would on one
 * node. A wrapper keeps this library for its children (syscall/rejoin.h). */
void entry_environment_clean(char **environment);

#endif
