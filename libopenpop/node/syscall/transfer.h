/* Reads and writes of every form and size. Each is as atomic as one call to the kernel, and fetches little
 * more of its buffers than it uses.
 *
 * A small one goes through a copy. A large one is made in place, with its pages pinned. At home, for the
 * thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_TRANSFER_H
#define OPENPOP_SYSCALL_TRANSFER_H

#include "node/syscall/marshal.h"

/* Makes a call whose copies have data. Returns its result, or ARCH_SYSCALL_RESTART. */
long syscall_transfer(struct syscall_copies *copies, long number);

#endif
