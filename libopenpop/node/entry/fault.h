/* Where a page fault arrives, like any other fault of an instruction. For the thread's own signal handler. */
#ifndef OPENPOP_ENTRY_FAULT_H
#define OPENPOP_ENTRY_FAULT_H

#include "node/thread/thread.h"

/* Fetches the page (coherence/driver.h) and returns true, so that the instruction runs again. If the memory
 * cannot come to this node, the thread migrates to it. Any other fault is delivered to the program, at home.
 */
bool entry_fault(struct thread *thread, const siginfo_t *info, struct arch_context *context);

#endif
