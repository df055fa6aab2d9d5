/* The environment that `openpop run` made for the job. For the first thread, before the program runs. */
#ifndef OPENPOP_ENTRY_ENVIRONMENT_H
#define OPENPOP_ENTRY_ENVIRONMENT_H

#include <stddef.h>

/* Returns the job's descriptor, or -1. The variable is left empty, so that no child takes it up. */
int entry_environment_take_job(char **environment);
/* From the auxiliary vector, which follows the environment until that is cleaned. */
size_t entry_environment_page_size(char **environment);

/* The name of the supervisor's socket, if the job's program may be a wrapper; or NULL. */
char *entry_environment_supervisor(char **environment);

/* Removes what only this process needs, so that the program and its children see what they would on one node.
 * A wrapper keeps the node library preloaded for its children (syscall/rejoin.h). */
void entry_environment_clean(char **environment);

#endif
