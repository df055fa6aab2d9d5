/* Tests whether a loop's chunks may start out of order. libgomp starts them in order, and programs rely on
 * that: an iteration may wait for a later one that another thread is about to take. Out of order, every
 * member could end up waiting, and none would be left to steal.
 *
 * So a loop runs in order until it has passed a trial. The first member to arrive holds chunk 0 back, and
 * the second runs the following chunks alone. If a few of those end, they need neither earlier nor later
 * chunks. If time runs out first, the loop goes on in order, and is tried again after exponentially more
 * executions.
 *
 * For a team of several. `self` is the caller's own descriptor. */
#ifndef OPENPOP_LOOP_TRIAL_H
#define OPENPOP_LOOP_TRIAL_H

#include "runtime/loop/record.h"

/* Every member calls this alike, for a loop that has not passed. True if this execution begins with a trial.
 */
bool loop_trial_begin(struct team_thread *self);

/* The caller's next chunk of the trial. After false, the record has the verdict, and the loop has been
 * shortened by the trial's chunks: see `first` in struct loop. At least one is left. */
bool loop_trial_next(struct team_thread *self, struct loop_range *range);

#endif
