/* Shares local memory when another node first touches it, along with the part of its mapping that lies around
 * it. Until then that memory costs what it costs on one machine. */
#ifndef OPENPOP_DSM_SHARE_H
#define OPENPOP_DSM_SHARE_H

#include "dsm/driver.h"

enum dsm_share_answer {
    DSM_SHARE_DONE,  /* as far as the memory can be shared at all */
    DSM_SHARE_LATER, /* some of it is pinned, or keeps being taken back */
    DSM_SHARE_NEVER  /* a device may have pinned it */
};

/* Pages that the origin's kernel is using. None of them becomes shared while the pin is listed. */
struct dsm_pin {
    const struct dsm_run *runs;
    size_t count;
    struct dsm_pin *next;
};

void dsm_share_open(void);

/* Any thread on a private stack, without the hub's lock. Waits for the origin, unless this node knows all of
 * the run. */
enum dsm_share_answer dsm_share_ask(struct dsm_run run);
/* The same, but a thread that asks again and again without getting on is refused. */
enum dsm_share_answer dsm_share_ask_at_fault(struct dsm_thread *thread, uintptr_t address, uint64_t digest);

/* At the origin. Set before a page of a mapping with a `file` is read, so that whoever then writes the file
 * sees it. The thread inside dsm_space_begin may clear it once no such mapping is shared. */
extern atomic_bool dsm_share_has_files;

/* The rest need the lock. All but the first are for the origin. */

void dsm_share_take_answer(enum dsm_share_answer answer);
void dsm_share_take_question(unsigned node, struct dsm_run run);
/* Questions wait while a thread changes mappings. */
void dsm_share_postpone(bool postponed);

void dsm_share_pin(struct dsm_pin *pin);
void dsm_share_unpin(const struct dsm_pin *pin);
/* From now on no writable memory is shared. False if that was so already. */
bool dsm_share_forbid(void);
/* The same for mappings with a `file`, for as long as it is set. */
void dsm_share_forbid_files(bool forbid);

/* While the job starts. */
void dsm_share_set_stack_top(uint64_t top);
/* Whether any page of a file's mapping differs from the file. */
bool dsm_share_has_own_pages(struct dsm_mapping mapping);

#endif
