/* Runs the spin detector for team members that share a CPU on one machine, with SIGURG as its signal. In a
 * job the node library does this instead. Each function acts on the calling thread. */
#ifndef OPENPOP_TEAM_SPIN_H
#define OPENPOP_TEAM_SPIN_H

#include <stdbool.h>

/* Does nothing if the program handles SIGURG itself. */
void team_spin_detect(bool on);

/* Call it after a region, so that no sample cuts short a sleep in serial code. */
void team_spin_pause(void);

/* The spins that have been found in all threads since the last call. */
unsigned team_spin_take_count(void);

#endif
