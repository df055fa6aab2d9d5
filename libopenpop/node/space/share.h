/* Shares local memory when another node first touches it, along with the part of its mapping that lies around
 * it. Until then that memory costs what it costs on one machine. */
#ifndef OPENPOP_SPACE_SHARE_H
#define OPENPOP_SPACE_SHARE_H

#include "node/coherence/driver.h"

enum space_share_answer {
    SPACE_SHARE_DONE,  /* as far as the memory can be shared at all */
    SPACE_SHARE_LATER, /* some of it is pinned, or keeps being taken back */
    SPACE_SHARE_NEVER  /* a device may have pinned it */
};

/* Pages that the origin's kernel is using. None of them becomes shared while the pin is listed. */
struct space_pinned_range {
    const struct coherence_run *runs;
    size_t count;
    struct space_pinned_range *next;
};

void space_share_open(void);

/* Any thread on a private stack, without the hub's lock. Waits for the origin, unless this node knows all of
 * the run. */
enum space_share_answer space_share_ask(struct coherence_run run);
/* The same, but a thread that asks again and again without getting on is refused. */
enum space_share_answer space_share_ask_at_fault(struct coherence_thread *thread, uintptr_t address,
                                                 uint64_t digest);

/* At the origin. Set before a page of a mapping with a `file` is read, so that whoever then writes the file
 * sees it. The thread inside space_begin may clear it once no such mapping is shared. */
extern atomic_bool space_share_has_files;

/* The rest need the lock. All but the first are for the origin. */

void space_share_take_answer(enum space_share_answer answer);
void space_share_take_question(unsigned node, struct coherence_run run);
/* Questions wait while a thread changes mappings. */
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
