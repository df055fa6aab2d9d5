/* The decisions that OPENPOP_REMEMBER keeps from one run of a program to its next: read as the library
 * starts, and stored when the program exits. Without that setting nothing is recalled or stored. Any
 * thread. */
#ifndef OPENPOP_TEAM_REMEMBER_H
#define OPENPOP_TEAM_REMEMBER_H

#include <stdbool.h>
#include <stdint.h>

struct team_remembered {
    uint64_t nodes; /* a bit for each node that the team should start on */
    double speedup;
};

/* The last run's placement. False if there is none for this binary and these nodes. */
bool team_remember_recall(struct team_remembered *placement);

/* The latest note is stored at exit, unless the recalled placement set this run's team size. */
void team_remember_note(struct team_remembered placement);

#endif
