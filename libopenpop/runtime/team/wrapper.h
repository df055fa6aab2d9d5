/* A job's program that was not linked with OpenMP may be a wrapper, such as a shell. If the first parallel
 * region is then that of a child which has no job of its own, the user must hear of it. */
#ifndef OPENPOP_TEAM_WRAPPER_H
#define OPENPOP_TEAM_WRAPPER_H

#include <stdbool.h>

/* Whether this process is such a program, or descends from one. */
bool team_wrapper_is_possible(void);

/* Before a thread's first region. Tells the job's supervisor, if there is one. Any thread. */
void team_wrapper_note_region(void);

#endif
