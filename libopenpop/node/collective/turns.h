/* Moves the pages of a region's variables and reductions along a team's tree (job/phases.h), as loans.
 *
 * A phase begins with the pages lent to every node for reading, and a region's join brings them back.
 * Compilers put a reduction's update inline, so it shows only as a fault. In a phase that is known to end
 * with such updates (updates.h) the nodes take turns:
 *   1. A thread that wants to write one of the pages waits.
 *   2. Once all threads of a node and of those below it wait or have arrived, it returns its copies and asks
 * its parent for a turn.
 *   3. The origin's threads go first. When a node's threads have arrived, it lends the pages to one child
 * after another for writing. They come back with that child's arrival. That makes four messages a node. If a
 * thread waits too long, or computes or blocks in its turn, all nodes stop taking turns for the phase.
 *
 * This only delays faults and chooses loans, so no mistake in it can change a result. For a program's thread
 * on its private stack, without the lock, unless said otherwise. */
#ifndef OPENPOP_COLLECTIVE_TURNS_H
#define OPENPOP_COLLECTIVE_TURNS_H

#include "common/job/phases.h"
#include "node/thread/thread.h"

void collective_turns_open(void);

/* The functions of struct job_phases. Their arguments lie in private memory. */
void collective_turns_begin(struct thread *thread, const struct job_phase *phase, const uint64_t *words,
                            size_t size);
void collective_turns_arrive(struct thread *thread, bool had_tasks);
void collective_turns_end(struct job_target parent, uint64_t word, bool ends_region);
void collective_turns_note_lock(struct thread *thread, uintptr_t address);
/* Any stack. If false, the hooks below and collective_turns_arrive have nothing to do. */
bool collective_turns_are_watching(void);

/* Around a fault in the program's code. The first returns true if the thread has waited for its turn, and
 * should simply try again. */
bool collective_turns_before_fault(struct thread *thread, uintptr_t address,
                                   const struct arch_context *context);
void collective_turns_after_fault(struct thread *thread);

/* A system call may take any time without using the CPU. So may a timed wait, which is often for the very
 * threads that have no turn yet. After an update, both end the turns. */
void collective_turns_before_call(struct thread *thread);

/* Around a wait for other threads. */
void collective_turns_before_wait(struct thread *thread, bool is_timed);
void collective_turns_after_wait(struct thread *thread);

#endif
