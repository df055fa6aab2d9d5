/* Doacross loops: an iteration of a loop nest waits for earlier ones. The outermost loop is the shared one.
 * An iteration is a vector of indices from 0, outermost first. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_DOACROSS_H
#define OPENPOP_LOOP_DOACROSS_H

#include "runtime/loop/loop.h"

/* In place of loop_begin, with the order LOOP_DOACROSS. `counts` has the iterations of each of the
 * `depth` loops. */
void loop_doacross_begin(struct team_thread *self, unsigned depth, const uint64_t counts[],
                         const struct loop_schedule *schedule);

/* The length of a vector; 0 if there is nothing to wait for, so that both calls below do nothing. */
unsigned loop_doacross_depth(const struct team_thread *self);

void loop_doacross_post(struct team_thread *self, const uint64_t iteration[]);
/* Returns at once if the nest has no such iteration. */
void loop_doacross_wait(struct team_thread *self, const uint64_t iteration[]);

#endif
