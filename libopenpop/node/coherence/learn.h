/* Revises a thread's groups when a phase has ended. Pure; for the plan's thread.
 *
 * Faults that no fetched group covered make a new group, along with their read-ahead. It is merged only
 * into one that is much larger, so that two uses of one phase, such as two levels of a multigrid solver, stay
 * apart. A page leaves its group:
 * - if it came too soon, so that another node took it and the thread faulted. It moves to a later stage.
 * - if it was only a guess, and another node took it within the phase.
 * - if it was here already, several times in a row.
 * - if a sample near it did not fault. */
#ifndef OPENPOP_COHERENCE_LEARN_H
#define OPENPOP_COHERENCE_LEARN_H

#include "node/coherence/phase.h"

void coherence_learn(struct coherence_plan *plan);

#endif
