/* A thread's prefetch plan. Programs repeat, so a thread remembers which pages it has needed together in each
 * phase, and fetches such a group in bulk. A phase runs from a region's start, a barrier or a region's end to
 * the next of them.
 *
 * A group is first fetched when faults on its pages trigger it. Once the same context has led to it twice, it
 * is fetched without a fault. Pages that another node uses first, such as the page in which two threads'
 * shares meet, form groups of a later stage. Those wait for their trigger, and so change hands in mid-phase.
 *
 * A plan only chooses what to request, so no mistake in it can change a result. Pure; each plan is for one
 * thread, which reads the table without a lock. */
#ifndef OPENPOP_COHERENCE_PLAN_H
#define OPENPOP_COHERENCE_PLAN_H

#include "node/coherence/guess.h"
#include "node/coherence/phase.h"

/* After either of the next two, groups may be due. Fetch them, and call coherence_plan_resume as the thread
 * goes back to the program. */

/* `key` names the place in the program, or is 0 for a phase without a plan. `number` counts the phases, and
 * is the same for the whole team. */
void coherence_plan_begin(struct coherence_plan *plan, uint64_t key, uint16_t number);
/* Before a fault. Returns whether read-ahead should serve it. */
bool coherence_plan_fault(struct coherence_plan *plan, uint64_t page, enum coherence_right right,
                          uint64_t now);
/* What read-ahead has made of that fault, or NULL. */
void coherence_plan_note_guesses(struct coherence_plan *plan, const struct coherence_guesses *guesses);
/* The thread has stopped computing, to wait for others. */
void coherence_plan_stop(struct coherence_plan *plan, uint64_t now);
void coherence_plan_resume(struct coherence_plan *plan, uint64_t now);

struct coherence_plan_cursor {
    uint64_t ways;
    size_t range;
    uint32_t page;
};

static inline struct coherence_plan_cursor coherence_plan_due(const struct coherence_plan *plan)
{
    return (struct coherence_plan_cursor){.ways = plan->phase.due};
}

/* Steps through the pages that are due and that this node still lacks. False at their end. */
bool coherence_plan_next(const struct coherence_plan *plan, struct coherence_plan_cursor *cursor,
                         struct coherence_run *run, enum coherence_right *right);

#endif
