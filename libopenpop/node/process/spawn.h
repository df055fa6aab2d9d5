/* Gives a slot its kernel thread, whose system calls are then intercepted. Any thread. */
#ifndef OPENPOP_PROCESS_SPAWN_H
#define OPENPOP_PROCESS_SPAWN_H

#include "node/thread/helper.h"
#include "node/thread/thread.h"

/* Makes the caller, the program's main thread, the slot's kernel thread. */
void process_spawn_first(struct thread *thread);
/* Makes a kernel thread that waits for registers to arrive in the slot. Returns as clone(2) does, which also
 * writes `for_parent`. */
long process_spawn(struct thread *thread, unsigned long flags, _Atomic int32_t *for_parent);

#endif
