/* Makes a thread that spins in the program's own code yield to those on the same CPU. On one machine; for the
 * calling thread.
 *
 * A timer on the thread's CPU time samples it with SIGURG, and cannot interrupt a system call. If the thread
 * seems stuck, a timer on the wall clock looks again a moment later: unchanged registers mean that it spins.
 * That second timer then keeps sampling until the spinning is over. */
#ifndef OPENPOP_TEAM_NUDGE_H
#define OPENPOP_TEAM_NUDGE_H

#include <stdbool.h>

/* Does nothing if the program handles SIGURG itself, or the system refuses a timer. */
void team_nudge_watch(bool on);

/* How often any thread has been made to yield since the last call. */
unsigned team_nudge_take_spins(void);

/* Stops the wall-clock timer, so that it cannot cut short a sleep in serial code. */
void team_nudge_rest(void);

#endif
