/* mlock and its kin, at home. The origin's kernel keeps the account and applies the limit. A page of locked
 * memory is locked on whichever node it is. */
#ifndef OPENPOP_SPACE_LOCKS_H
#define OPENPOP_SPACE_LOCKS_H

#include "node/thread/thread.h"

long space_locks_call(struct thread *thread, long number, const long arguments[ARCH_RAW_ARGUMENTS]);

/* Inside space_begin. Locks a new mapping if MCL_FUTURE asks for that. False if it cannot be. */
bool space_locks_apply(struct coherence_mapping *mapping);

#endif
