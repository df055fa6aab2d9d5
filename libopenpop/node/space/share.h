/* Lazy sharing. Memory stays local to the origin, at no cost, until another node first touches it. That node
 * then sends a request, and the origin puts the surrounding part of the mapping under the page protocol.
 * Each further node asks too, when it first touches that part. */
#ifndef OPENPOP_SPACE_SHARE_H
#define OPENPOP_SPACE_SHARE_H

#include "node/coherence/driver.h"

enum space_share_answer {
    SPACE_SHARE_DONE,  /* as far as the memory can be shared at all */
    SPACE_SHARE_LATER, /* some of it is pinned, or is withdrawn again and again */
    SPACE_SHARE_NEVER  /* a device may have pinned it */
};

/* Pages that the origin's kernel is using. None of them becomes shared while the pin is listed. */
struct space_pinned_range {
    const struct coherence_run *runs;
    size_t count;
    struct space_pinned_range *next;
};

void space_share_open(void);

/* These two are for any thread on a private stack, without the progress lock. They wait for the origin if
 * this node does not know the memory. */

/* A thread that asks again and again without making progress is told SPACE_SHARE_LATER. */
enum space_share_answer space_share_ask_at_fault(struct coherence_thread *thread, uintptr_t address,
                                                 uint64_t digest);
/* Has the bytes from `first` to `last` shared, and starts to fetch them. They need not be mapped. */
void space_prefetch(uintptr_t first, uintptr_t last, enum coherence_right right);

/* At the origin: whether a mapping with a `file` may be shared. It is set before a page of one is read, so
 * that whoever then writes the file sees it. The thread inside space_begin may clear it. */
extern atomic_bool space_share_has_files;

/* The rest are for the origin, and need the progress lock. */

/* Requests wait while a thread changes mappings. */
void space_share_postpone(bool postponed);

void space_share_pin(struct space_pinned_range *pin);
void space_share_unpin(const struct space_pinned_range *pin);
/* From now on no writable memory is shared. False if that was so already. */
bool space_share_forbid(void);
/* The same for mappings with a `file`, for as long as it is set. */
void space_share_forbid_files(bool forbid);

/* While the job starts. */
void space_share_set_stack_top(uint64_t top);
/* Whether any page of a file's mapping differs from the file. */
bool space_share_has_own_pages(struct coherence_mapping mapping);

#endif
