/* Enters the node library by a function call, as the runtime, libc and the vDSO do. For one of the program's
 * threads, on the program's stack. */
#ifndef OPENPOP_ENTRY_RUN_H
#define OPENPOP_ENTRY_RUN_H

#include "node/thread/thread.h"

/* Runs `function` on the private stack, where the thread cannot migrate and signals are deferred. `argument`
 * usually points into the program's stack, so it must not be followed while the lock is held. */
void entry_run(void (*function)(void *), void *argument);

/* Records that the thread returns to the program's code, or leaves it. */
void entry_set_working(struct thread *thread, bool working);

#endif
