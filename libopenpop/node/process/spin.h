/* Runs the spin detector for the threads of the team that spans nodes. Its ticks also drive forced migration.
 * While neither needs them, they are so rare as to cost nothing. For a thread on its private stack. */
#ifndef OPENPOP_PROCESS_SPIN_H
#define OPENPOP_PROCESS_SPIN_H

#include "node/thread/thread.h"

/* After the thread has joined a team, or has arrived on this node. */
void process_spin_start(struct thread *thread);
void process_spin_stop(struct thread *thread);
/* As the thread returns to the program's code. */
void process_spin_resume(struct thread *thread);
/* Lock held. Sets whether every thread must tick quickly until it `is_placed` anew. */
void process_spin_require_ticks(bool required);

/* Returns false unless the detector sent this signal. Yields if the thread spins on a CPU that others need.
 */
bool process_spin_sample(struct thread *thread, const siginfo_t *info, const struct arch_context *context);

/* transport_model_enter for any signal. Under the model, its ticks stand in for the detector's. */
void process_spin_enter_model(const struct thread *thread, const siginfo_t *info,
                              const struct arch_context *context);

#endif
