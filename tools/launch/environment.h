/* Prepares the environment that the program starts with. What the user had in a list stays in it. Every
 * failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_ENVIRONMENT_H
#define OPENPOP_LAUNCH_ENVIRONMENT_H

#include "tools/launch/inspection.h"

/* Where the runtime is. Release with free(). */
char *environment_library_folder(void);

/* Takes out what an earlier `openpop run` has put in for its program. */
void environment_reset(void);

void environment_prepare_one_node(void);
/* A shared AddressSanitizer refuses to start behind a preload, lest that replace malloc. Ours do not. */
void environment_admit_asan(void);

/* `job_descriptor` is where every node will find its struct job_launch. */
void environment_prepare_job(int job_descriptor, const struct inspection *program);

/* For a node that was given the origin's environment, and has a descriptor of its own. */
void environment_set_job(int job_descriptor);

#endif
