/* Keeps other nodes' copies of privately mapped files fresh, and keeps memory at the origin once a device may
 * pin it. For the origin's threads, on a private stack.
 *
 * A private mapping shows later writes to its file, in the pages that the program has not written. The kernel
 * does not report every such write: it may come through a mapping, or from another machine. So whenever the
 * program may have synchronised with another process, the mapping is withdrawn and the other nodes fetch it
 * anew, unless the file's timestamps prove it unchanged. */
#ifndef OPENPOP_SPACE_FILES_H
#define OPENPOP_SPACE_FILES_H

#include "node/thread/thread.h"

/* After every system call. */
void space_files_after_call(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                            long result);
/* Before the program learns of another process in any other way, as by a signal. */
void space_files_revalidate(struct thread *thread);

/* The `file` of a struct coherence_mapping; 0 unless it is a regular file. */
uint32_t space_files_identify(int descriptor);

/* Whether the program has memory that it shares with another process. Always false on the other nodes. */
extern atomic_bool space_files_any_shared;

/* The rest are for the thread inside space_begin. */

/* For a new private mapping of a regular file. */
void space_files_watch(int descriptor);

/* Through memory that it shares with another process, the program can write a file, or learn of a write,
 * without a system call. While it has any, private mappings of files stay at the origin. */
void space_files_mark_shared(uint64_t start, uint64_t end, bool shared);
/* The end of the marked range that holds the address, or else the address itself. */
uint64_t space_files_end_of_shared(uint64_t address);
/* Whether a MAP_SHARED mapping of the descriptor counts as such memory. */
bool space_files_may_be_written(int descriptor);

#endif
