/* A job's program that is not linked with OpenMP may be a wrapper, such as a shell. If a child of it then
 * runs a parallel region outside the job, the supervisor must warn the user. Any thread. */
#ifndef OPENPOP_TEAM_WRAPPER_H
#define OPENPOP_TEAM_WRAPPER_H

#include <stdbool.h>

/* Whether this process is such a program, or descends from one. */
bool team_wrapper_is_possible(void);

/* Call it before a thread's first region. It tells the job's supervisor, if there is one. */
void team_wrapper_note_region(void);

#endif
