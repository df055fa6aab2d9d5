/* mlock, mlockall and their inverses. The origin's kernel keeps the account and applies the limit. A page of
 * locked memory is locked on whichever node it is. For the origin's threads, on a private stack. */
#ifndef OPENPOP_SPACE_MLOCK_H
#define OPENPOP_SPACE_MLOCK_H

#include "node/thread/thread.h"

long space_mlock_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

/* Inside space_begin. Locks a new mapping if MCL_FUTURE asks for that. False if it cannot be. */
bool space_mlock_apply(struct coherence_mapping *mapping);

#endif
